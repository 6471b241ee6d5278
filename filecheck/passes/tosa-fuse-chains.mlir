// RUN: nmc-opt %s --tosa-fuse-chains | filecheck %s

// Two chains share their first op, and a sum of two tensors is none.
// CHECK:      func.func @f
// CHECK-NEXT: nn.fused %x
// CHECK:      nn.tanh %{{.*}}
// CHECK-NEXT: nn.yield %{{.*}}
// CHECK:      nn.fused %x
// CHECK:      nn.tanh %{{.*}}
// CHECK-NEXT: nn.exp %{{.*}}
// CHECK-NEXT: nn.yield %{{.*}}
// CHECK:      nn.add %gate, %z
// CHECK-NEXT: nn.mul %sum, %more
// CHECK-NEXT: func.return %y
func.func @f(%x: tensor<2xf32>, %z: tensor<2xf32>) -> tensor<2xf32> {
  %gate = nn.tanh %x : tensor<2xf32>
  %more = nn.exp %gate : tensor<2xf32>
  %sum = nn.add %gate, %z : tensor<2xf32>
  %y = nn.mul %sum, %more : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
