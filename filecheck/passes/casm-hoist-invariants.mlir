// RUN: nmc-opt %s --casm-hoist-invariants | filecheck %s

// A load may fail, so it stays where it is.
// CHECK: %square = casm.mul %n, %n
// CHECK-NEXT: %at = casm.add %square, %n
// CHECK-NEXT: casm.jump ^loop(%n)
// CHECK-NEXT: ^loop(%i: !casm.felt):
// CHECK-NEXT: %x = casm.load %at[0]
// CHECK-NEXT: %next = casm.add %i, %x
casm.func @f(%n: !casm.felt) {
  casm.jump ^loop(%n)
^loop(%i: !casm.felt):
  %square = casm.mul %n, %n
  %at = casm.add %square, %n
  %x = casm.load %at[0]
  %next = casm.add %i, %x
  casm.jump ^loop(%next)
}
