// RUN: nmc-opt %s --tosa-fold-into-products | filecheck %s

// A clip goes before a reshape.
// CHECK:      func.func @clip
// CHECK-NEXT: nn.relu %x
// CHECK-NEXT: nn.reshape %{{.*}}
// CHECK-NEXT: func.return %flat
func.func @clip(%x: tensor<2x2xf32>) -> tensor<4xf32> {
  %flat = nn.reshape %x : tensor<4xf32>
  %y = nn.relu %flat : tensor<4xf32>
  func.return %y : tensor<4xf32>
}

// The weights are reordered to read an image with its channels last.
// CHECK:      func.func @flatten
// CHECK-NEXT: nn.max_pool2d %x size [1, 1] stride [1, 1] padding [0, 0, 0, 0]
// CHECK-NEXT: nn.transpose %pooled order [0, 2, 3, 1]
// CHECK-NEXT: nn.reshape %{{.*}}
// CHECK-NEXT: nn.constant array<1x4xf32: {{.}}[1.0, 3.0, 2.0, 4.0]]>
// CHECK-NEXT: nn.linear %{{.*}}, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @flatten(%x: tensor<1x2x1x2xf32>) -> tensor<1x1xf32> {
  %pooled = nn.max_pool2d %x size [1, 1] : tensor<1x2x1x2xf32>
  %flat = nn.reshape %pooled : tensor<1x4xf32>
  %w = nn.constant array<1x4xf32: [1, 2, 3, 4]>
  %y = nn.linear %flat, %w : tensor<1x1xf32>
  func.return %y : tensor<1x1xf32>
}
