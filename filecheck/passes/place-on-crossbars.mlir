// RUN: nmc-opt %s --place-on-crossbars | filecheck %s

func.func @f(%x: tensor<2x2xf32>) -> tensor<2x1xf32> {
  %w = nn.constant array<2x1xf32: [1.0, -2.0]>
  %square = nn.matmul %x, %x : tensor<2x2xf32>
  %y = nn.matmul %square, %w : tensor<2x1xf32>
  func.return %y : tensor<2x1xf32>
}

// CHECK-NOT: nn.constant
// CHECK:     nn.matmul %x, %x attributes {reason = "is not a lone product with constant weights"}
// CHECK:     device.launch {{.*}} -> tensor<2x1x1xf32>
// CHECK:     neuron.projection @layer0.input -> @layer0 dense<1x2xf32: {{.}}[1.0, -2.0]]>
// CHECK-NOT: nn.matmul
