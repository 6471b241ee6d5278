// RUN: nmc-opt %s --tosa-replace-ops | filecheck %s

// A sum pool is a depthwise convolution.
// CHECK:      func.func @pool
// CHECK-NEXT: nn.constant array<1x1x2x2xf32: {{.}}[{{.}}[1.0, 1.0], [1.0, 1.0]]]]>
// CHECK-NEXT: nn.conv2d %x, %{{.*}} stride [2, 2] padding [0, 0, 0, 0] dilation [1, 1] groups 1
// CHECK-NEXT: func.return %y
func.func @pool(%x: tensor<1x1x2x2xf32>) -> tensor<1x1x1x1xf32> {
  %y = nn.sum_pool2d %x size [2, 2] : tensor<1x1x1x1xf32>
  func.return %y : tensor<1x1x1x1xf32>
}

// So is the sum of an image.
// CHECK:      func.func @image
// CHECK-NEXT: nn.constant array<1x1x1x2xf32: {{.}}[{{.}}[1.0, 1.0]]]]>
// CHECK-NEXT: nn.conv2d %x, %{{.*}} stride [1, 1] padding [0, 0, 0, 0] dilation [1, 1] groups 1
// CHECK-NEXT: nn.reshape %{{.*}}
// CHECK-NEXT: func.return %y
func.func @image(%x: tensor<1x1x1x2xf32>) -> tensor<1x1xf32> {
  %rows = nn.reduce_sum %x axis 3 : tensor<1x1x1xf32>
  %y = nn.reduce_sum %rows axis 2 : tensor<1x1xf32>
  func.return %y : tensor<1x1xf32>
}

// A constant divisor is a factor, and a negative power a division.
// CHECK:      func.func @divide
// CHECK-NEXT: nn.constant 0.25
// CHECK-NEXT: nn.mul %x, %{{.*}}
// CHECK-NEXT: nn.sqrt %part
// CHECK-NEXT: nn.constant 1.0
// CHECK-NEXT: nn.div %{{.*}}, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @divide(%x: tensor<2xf32>) -> tensor<2xf32> {
  %four = nn.constant 4.0
  %power = nn.constant -0.5
  %part = nn.div %x, %four : tensor<2xf32>
  %y = nn.pow %part, %power : tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// Computed weights take a matrix product.
// CHECK:      func.func @linear
// CHECK-NEXT: nn.transpose %w order [1, 0]
// CHECK-NEXT: nn.matmul %x, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @linear(%x: tensor<1x2xf32>, %w: tensor<3x2xf32>) -> tensor<1x3xf32> {
  %y = nn.linear %x, %w : tensor<1x3xf32>
  func.return %y : tensor<1x3xf32>
}

// Constant indices take slices.
// CHECK:      func.func @gather
// CHECK-NEXT: nn.slice %x axis 0 start 2 count 2 step 1
// CHECK-NEXT: nn.slice %x axis 0 start 0 count 1 step 1
// CHECK-NEXT: nn.concat %{{.*}}, %{{.*}} axis 0
// CHECK-NEXT: func.return %y
func.func @gather(%x: tensor<4xf32>) -> tensor<3xf32> {
  %at = nn.constant array<3xf32: [2, 3, 0]>
  %y = nn.gather %x, %at axis 0 : tensor<3xf32>
  func.return %y : tensor<3xf32>
}
