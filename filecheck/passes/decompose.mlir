// RUN: nmc-opt %s --decompose | filecheck %s

// A softmax.
// CHECK:      func.func @softmax
// CHECK-NEXT: nn.reduce_max %x axis 0
// CHECK:      nn.sub %x, %{{.*}}
// CHECK-NEXT: nn.exp %{{.*}}
// CHECK-NEXT: nn.reduce_sum %{{.*}} axis 0
// CHECK:      nn.div %{{.*}}, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @softmax(%x: tensor<3xf32>) -> tensor<3xf32> {
  %y = nn.softmax %x axis 0 : tensor<3xf32>
  func.return %y : tensor<3xf32>
}

// An average pool.
// CHECK:      func.func @pool
// CHECK-NEXT: nn.sum_pool2d %x size [2, 2] stride [2, 2] padding [0, 0, 0, 0]
// CHECK:      nn.mul %{{.*}}, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @pool(%x: tensor<1x2x2xf32>) -> tensor<1x1x1xf32> {
  %y = nn.avg_pool2d %x size [2, 2] : tensor<1x1x1xf32>
  func.return %y : tensor<1x1x1xf32>
}

// A causal convolution.
// CHECK:      func.func @conv
// CHECK-NEXT: nn.concat %state, %x axis -2
// CHECK:      nn.mul %{{.*}}, %{{.*}}
// CHECK:      nn.mul %{{.*}}, %{{.*}}
// CHECK-NEXT: nn.add %{{.*}}, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @conv(%x: tensor<3x1xf32>, %taps: tensor<1x2xf32>, %state: tensor<1x1xf32>) -> tensor<3x1xf32> {
  %y, %last = ssm.causal_conv %x, %taps from %state : tensor<3x1xf32>
  func.return %y : tensor<3x1xf32>
}

// A scan with two inputs and two outputs.
// CHECK:      func.func @scan
// CHECK:      nn.matmul %u, %{{.*}}
// CHECK:      ssm.scan diagonal %{{.*}}, %{{.*}}, %{{.*}}, %{{.*}} from %{{.*}}
// CHECK:      nn.matmul %{{.*}}, %{{.*}}
// CHECK-NEXT: func.return %y
func.func @scan(%u: tensor<3x2xf32>, %a: tensor<1x2xf32>, %b: tensor<1x2x2xf32>, %h: tensor<1x2xf32>) -> tensor<3x2xf32> {
  %y, %last = ssm.scan diagonal %u, %a, %b, %b from %h : tensor<3x2xf32>
  func.return %y : tensor<3x2xf32>
}

// A delay.
// CHECK:      func.func @delay
// CHECK:      nn.concat %{{.*}}, %past axis 0
// CHECK:      nn.constant array<2xf32: [0.0, 3.0]>
// CHECK-NEXT: nn.gather %{{.*}}, %{{.*}} axis 0
// CHECK-NEXT: nn.slice %{{.*}} axis 0 start 0 count 1 step 1
// CHECK-NEXT: ssm.yield %late, %history
func.func @delay(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %past: tensor<1x2xf32>):
    %late, %history = ssm.delay %x, %past steps array<2xi32: [0, 1]>
    ssm.yield %late, %history
  }
  func.return %ys : tensor<?x?x2xf32>
}
