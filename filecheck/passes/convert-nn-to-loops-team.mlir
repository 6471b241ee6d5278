// RUN: nmc-opt %s --convert-nn-to-loops=lanes=4 | filecheck %s

func.func @f(%x: tensor<1024x1024xf32>, %scale: tensor<1xf32>) -> tensor<1024x1024xf32> {
  %factor = nn.exp %scale : tensor<1xf32>
  %y = nn.mul %x, %factor : tensor<1024x1024xf32>
  func.return %y : tensor<1024x1024xf32>
}

// The first member runs the small kernel, and all share the large one.
// CHECK:      func.func @f(
// CHECK:        loops.team
// CHECK:        scf.if
// CHECK-NEXT:     func.call @f.elementwise0
// CHECK:        loops.barrier
// CHECK-NEXT:   func.call @f.elementwise1
// CHECK-NEXT:   loops.barrier
// CHECK:      func.func @f.elementwise0
// CHECK-NOT:    loops.team
// CHECK:      func.func @f.elementwise1
// CHECK:        loops.team
