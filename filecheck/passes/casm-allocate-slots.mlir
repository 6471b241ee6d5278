// RUN: nmc-opt %s --casm-allocate-slots | filecheck %s

casm.func @f(%n: !casm.felt) {
  %zero = casm.constant 0
  %square = casm.mul %n, %n
  casm.jump ^loop(%zero)
^loop(%i: !casm.felt):
  %next = casm.add %i, %square
  casm.branch %next, ^again, ^done
^done:
  casm.return %square
^again:
  casm.jump ^loop(%next)
}

// What is written once has a slot. What a loop writes takes a new cell at each turn.
// CHECK: casm.asm reserve(1)
// CHECK-NEXT: casm.asm mul([fp - 3], [fp - 3]) -> [fp]
// CHECK-NEXT: casm.asm mov(0) -> [ap]
// CHECK-NEXT: casm.asm label @loop1
// CHECK-NEXT: casm.asm add([ap - 1], [fp]) -> [ap]
// CHECK-NEXT: casm.asm branch @loop3([ap - 1])
// CHECK: casm.asm mov([fp]) -> [ap]
// CHECK-NEXT: casm.asm return
// CHECK-NEXT: casm.asm label @loop3
// CHECK-NEXT: casm.asm jump @loop1
