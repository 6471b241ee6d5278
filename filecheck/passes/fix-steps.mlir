// RUN: nmc-opt %s --fix-steps=steps=5 | filecheck %s

nmc.calibration {input = #nmc.array<1x6x2xf32: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]>}
func.func @f(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %past: tensor<1x2xf32>):
    %kernel = nn.constant array<2x2xf32: [1.0, 2.0, 3.0, 4.0]>
    %row = nn.reshape %x : tensor<1x2xf32>
    %y, %next = ssm.causal_conv %row, %kernel from %past : tensor<1x2xf32>
    %flat = nn.reshape %y : tensor<2xf32>
    ssm.yield %flat, %next
  }
  func.return %ys : tensor<?x?x2xf32>
}

// CHECK:     nmc.calibration {input = #nmc.array<1x1x10xf32: {{.*}}9.0, 10.0]
// CHECK:     func.func @f(%{{.*}}: tensor<1x5x2xf32>
// CHECK-NOT: ssm.recur
// CHECK:     ssm.causal_conv {{.*}} : tensor<5x2xf32>
