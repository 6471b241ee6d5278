// RUN: nmc-opt %s | filecheck %s

// A variable that is written in several places becomes a block argument.
// CHECK:      casm.func @variables(%[[N:.*]]: !casm.felt) {
// CHECK:        %[[FIRST:.*]] = casm.mov
// CHECK-NEXT:   casm.jump ^[[LOOP:.*]](%[[FIRST]])
// CHECK-NEXT: ^[[EDGE:.*]]:
// CHECK-NEXT:   casm.jump ^[[LOOP]](%[[NEXT:.*]])
// CHECK-NEXT: ^[[LOOP]](%[[I:.*]]: !casm.felt):
// CHECK-NEXT:   %[[NEXT]] = casm.add %[[I]], %[[N]]
// CHECK-NEXT:   casm.branch %[[NEXT]], ^[[EDGE]], ^[[DONE:.*]]
// CHECK-NEXT: ^[[DONE]]:
// CHECK-NEXT:   casm.return %[[NEXT]]
casm.func @variables(n) {
  casm.mov(0) -> i
  casm.label @loop
  casm.add(i, n) -> i
  casm.branch @loop(i)
  casm.return(i)
}

// CHECK:      casm.func @cells() {
// CHECK-NEXT:   casm.asm sub([fp - 3], 2) -> [ap]
// CHECK-NEXT:   casm.asm return
casm.func @cells() {
  casm.sub([fp - 3], 2) -> [ap]
  casm.return
}
