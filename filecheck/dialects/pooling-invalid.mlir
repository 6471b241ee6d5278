// RUN: nmc-opt %s --split-input-file --verify-diagnostics

neuron.network @net dt 1.0 {
  neuron.input @x : real<2x2>
  // expected-error @+1 {{@x gives real<2x2>, found spikes<1x1>}}
  neuron.max_pool @pool : spikes<1x1> = @x over <2x2> size [2, 2]
}

// -----

func.func @axis(%x: tensor<4xf32>) {
  // expected-error @+1 {{has no axis 1}}
  %y = nn.softmax %x axis 1 : tensor<4xf32>
  func.return
}

// -----

func.func @padding(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{expected less padding than the 2x2 window}}
  %y = nn.max_pool2d %x size [2, 2] padding [2, 0, 0, 0] : tensor<2x1xf32>
  func.return
}
