// RUN: nmc-opt %s --tosa-decompose | filecheck %s

// A mask is applied to the exponentials.
// CHECK:      func.func @masked
// CHECK:      nn.mul %x, %{{.*}}
// CHECK:      nn.mul %{{.*}}, %{{.*}}
// CHECK-NEXT: nn.constant array<2xf32: [0.0, 1.0]>
// CHECK-NEXT: nn.select %{{.*}}, %{{.*}}, %x
// CHECK:      nn.exp %{{.*}}
// CHECK-NEXT: nn.constant array<2xf32: [1.0, 0.0]>
// CHECK-NEXT: nn.mul %{{.*}}, %{{.*}}
// CHECK:      nn.div %{{.*}}, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @masked(%x: tensor<2xf32>) -> tensor<2xf32> {
  %mask = nn.constant array<2xf32: [0.0, -1.0e9]>
  %scores = nn.add %x, %mask : tensor<2xf32>
  %y = nn.softmax %scores axis 0 : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
