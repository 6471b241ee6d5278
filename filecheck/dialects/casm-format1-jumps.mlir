// RUN: nmc-opt %s --split-input-file | filecheck %s

// Format 1 is told from today's syntax even where no instruction takes a value.
// CHECK: casm.func @swap(%{{.*}}: !casm.felt, %{{.*}}: !casm.felt) {
// CHECK: casm.jump ^
casm.func @swap(x, y) {
  casm.jump @loop(x, y)
  casm.label @loop -> a, b
  casm.jump @loop(b, a)
}

// -----

// CHECK: casm.func @idle(%{{.*}}: !casm.felt) {
casm.func @idle(x) {
  casm.return
}
