// RUN: nmc-opt %s --casm-thread-jumps | filecheck %s

casm.func @f() {
  casm.asm label @loop
  casm.asm branch @body([ap - 1])
  casm.asm return
  casm.asm label @body
  casm.asm add([ap - 1], -1) -> [ap]
  casm.asm jump @loop
}

// CHECK: casm.asm label @body
// CHECK-NEXT: casm.asm add([ap - 1], -1) -> [ap]
// CHECK-NEXT: casm.asm branch @body([ap - 1])
// CHECK-NEXT: casm.asm return
