// RUN: ROUNDTRIP

func.func @f(%x: tensor<4x6x5xf32>, %k: tensor<2x2x3x1xf32>) {
  %c = nn.constant 0.5
  // CHECK: %c = nn.constant 0.5
  %w = nn.constant array<1x2xf32: [1.0, -2.0]>
  // CHECK: %w = nn.constant array<1x2xf32: {{.}}[1.0, -2.0]]>
  %conv = nn.conv2d %x, %k stride [2, 1] padding [1, 0, 2, 0] groups 2 : tensor<2x4x5xf32>
  // CHECK: nn.conv2d %x, %k stride [2, 1] padding [1, 0, 2, 0] dilation [1, 1] groups 2 : tensor<2x4x5xf32>
  %sum = nn.sum_pool2d %conv size [2, 2] : tensor<2x2x2xf32>
  // CHECK: nn.sum_pool2d %conv size [2, 2] stride [2, 2] padding [0, 0, 0, 0] : tensor<2x2x2xf32>
  %mean = nn.avg_pool2d %sum size [2, 2] stride [1, 1] : tensor<2x1x1xf32>
  // CHECK: nn.avg_pool2d %sum size [2, 2] stride [1, 1] padding [0, 0, 0, 0] : tensor<2x1x1xf32>
  %flat = nn.reshape %mean : tensor<2xf32>
  // CHECK: nn.reshape %mean : tensor<2xf32>
  %y = nn.linear %flat, %w attributes {mine = "kept"} : tensor<1xf32>
  // CHECK: nn.linear %flat, %w attributes {mine = "kept"} : tensor<1xf32>
  %wide = nn.add %y, %w : tensor<1x2xf32>
  // CHECK: nn.add %y, %w : tensor<1x2xf32>
  %half = nn.mul %wide, %c : tensor<1x2xf32>
  // CHECK: nn.mul %wide, %c : tensor<1x2xf32>
  func.return
}

func.func @more(%x: tensor<2x3xf32>, %k: tensor<4xf32>) {
  %t = nn.transpose %x order [1, 0] : tensor<3x2xf32>
  // CHECK: nn.transpose %x order [1, 0] : tensor<3x2xf32>
  %m = nn.matmul %x, %t : tensor<2x2xf32>
  // CHECK: nn.matmul %x, %t : tensor<2x2xf32>
  %s = nn.slice %x axis 1 start 2 count 2 step -2 : tensor<2x2xf32>
  // CHECK: nn.slice %x axis 1 start 2 count 2 step -2 : tensor<2x2xf32>
  %j = nn.concat %m, %s : tensor<4x2xf32>
  // CHECK: nn.concat %m, %s axis 0 : tensor<4x2xf32>
  %g = nn.gather %x, %k axis 1 : tensor<2x4xf32>
  // CHECK: nn.gather %x, %k axis 1 : tensor<2x4xf32>
  %total = nn.reduce_sum %j : tensor<4xf32>
  // CHECK: nn.reduce_sum %j axis -1 : tensor<4xf32>
  %peak = nn.reduce_max %g axis 0 : tensor<4xf32>
  // CHECK: nn.reduce_max %g axis 0 : tensor<4xf32>
  %b = nn.broadcast %peak : tensor<5x4xf32>
  // CHECK: nn.broadcast %peak : tensor<5x4xf32>
  %e = nn.select %k, %total, %b : tensor<5x4xf32>
  // CHECK: nn.select %k, %total, %b : tensor<5x4xf32>
  %rest = nn.fmod %e, %k : tensor<5x4xf32>
  // CHECK: nn.fmod %e, %k : tensor<5x4xf32>
  %f = nn.fused %e, %k : tensor<5x4xf32> {
  ^element(%p: tensor<f32>, %q: tensor<f32>):
    %d = nn.div %p, %q : tensor<f32>
    %r = nn.gelu %d : tensor<f32>
    nn.yield %r
  }
  // CHECK:      nn.fused %e, %k : tensor<5x4xf32> {
  // CHECK:        %r = nn.gelu %d : tensor<f32>
  // CHECK-NEXT:   nn.yield %r
  func.return
}
