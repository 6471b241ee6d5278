// RUN: nmc-opt %s --fold-constants | filecheck %s

func.func @f(%x: tensor<1x2xf32>) -> (tensor<1x1xf32>, tensor<1x2xf32>, tensor<f32>) {
  %w = nn.constant array<2x1xf32: [4.0, 9.0]>
  %root = nn.sqrt %w : tensor<2x1xf32>
  %y = nn.matmul %x, %root : tensor<1x1xf32>
  %two = nn.constant 2.0
  %square = nn.pow %x, %two : tensor<1x2xf32>
  %zero = nn.constant 0.0
  %infinite = nn.log %zero : tensor<f32>
  func.return %y, %square, %infinite : tensor<1x1xf32>, tensor<1x2xf32>, tensor<f32>
}

// CHECK-NOT:  nn.sqrt
// CHECK:      %[[W:.*]] = nn.constant array<1x2xf32: {{.}}[2.0, 3.0]]>
// CHECK-NEXT: nn.linear %x, %[[W]]
// CHECK-NEXT: nn.mul %x, %x
// CHECK:      nn.log %zero

// A constant that is subtracted is added, and a cube is two products.
// CHECK:      func.func @g
// CHECK-NEXT: nn.constant -3.0
// CHECK-NEXT: nn.add %x, %{{.*}}
// CHECK-NEXT: nn.mul %less, %less
// CHECK-NEXT: nn.mul %{{.*}}, %less
// CHECK-NEXT: func.return %y
func.func @g(%x: tensor<2xf32>) -> tensor<2xf32> {
  %three = nn.constant 3.0
  %less = nn.sub %x, %three : tensor<2xf32>
  %y = nn.pow %less, %three : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
