// RUN: nmc-opt %s --casm-destruct-ssa --casm-destruct-ssa | filecheck %s

casm.func @f(%x: !casm.felt) {
  casm.jump ^loop(%x, %x, %x)
^loop(%a: !casm.felt, %b: !casm.felt, %c: !casm.felt):
  casm.jump ^loop(%b, %a, %a)
}

// The swap saves one value first. A second run adds nothing.
// CHECK: ^loop(%a: !casm.felt, %b: !casm.felt, %c: !casm.felt):
// CHECK-NEXT: %[[C:.*]] = casm.mov %a
// CHECK-NEXT: %[[SAVED:.*]] = casm.mov %a
// CHECK-NEXT: %[[A:.*]] = casm.mov %b
// CHECK-NEXT: %[[B:.*]] = casm.mov %[[SAVED]]
// CHECK-NEXT: casm.jump ^loop(%[[A]], %[[B]], %[[C]])
