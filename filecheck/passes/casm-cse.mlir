// RUN: nmc-opt %s --casm-cse | filecheck %s

casm.func @f(%x: !casm.felt) {
  %first = casm.mul %x, %x
  casm.jump ^head(%x)
^head(%i: !casm.felt):
  %a = casm.load %i[0]
  casm.branch %a, ^only, ^join
// CHECK: ^only:
// CHECK-NEXT: casm.store %a, %x[0]
^only:
  %b = casm.load %i[0]
  casm.store %b, %x[0]
  casm.jump ^join
// Past a join, only the first block's values are shared.
// CHECK: ^join:
// CHECK-NEXT: %c = casm.load %i[0]
// CHECK-NEXT: casm.return %c, %first
^join:
  %c = casm.load %i[0]
  %again = casm.mul %x, %x
  casm.return %c, %again
}
