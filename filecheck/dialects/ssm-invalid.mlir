// RUN: nmc-opt %s --split-input-file --verify-diagnostics

func.func @f(%xs: tensor<?x?x2xf32>) {
  // expected-error @below {{expected dt above 0}}
  %ys = ssm.recur %xs dt 0.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<2xf32>):
    ssm.yield %x, %v
  }
  func.return
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  // expected-error @below {{expected 1 results and 1 states to be yielded, found 1}}
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<2xf32>):
    ssm.yield %x
  }
  func.return
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  // expected-error @below {{a state of tensor<3xf32> is followed by tensor<2xf32>}}
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<3xf32>):
    ssm.yield %x, %x
  }
  func.return
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  // expected-error @below {{expected tensor<?x?x3xf32>}}
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<3xf32>):
    ssm.yield %x
  }
  func.return
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<2xf32>):
    // expected-error @below {{needs the parameter 'threshold'}}
    %z, %n = ssm.neurons "a" %x, %v = #neuron.lif<reset zero>
    ssm.yield %z, %n
  }
  func.return
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<2xf32>):
    // expected-error @below {{expected the states ['current', 'voltage'], found 1}}
    %z, %n = ssm.neurons "a" %x, %v = #neuron.integrator with(syn_decay = 0.5)
    ssm.yield %z, %n
  }
  func.return
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<2xf32>):
    // expected-error @below {{expected whole steps in 0..}}
    %z, %n = ssm.delay %x, %v steps -1
    ssm.yield %z, %n
  }
  func.return
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  %ys = ssm.recur %xs dt 1.0 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %v: tensor<2xf32>):
    // expected-error @below {{expected a history of tensor<3x2xf32>}}
    %z, %n = ssm.delay %x, %v steps 3
    ssm.yield %z, %n
  }
  func.return
}

// -----

func.func @f(%u: tensor<9x4xf32>, %a: tensor<4x3xf32>, %b: tensor<4x3x1xf32>, %c: tensor<4x1x3xf32>) {
  // expected-error @below {{expected A of shape [4, 3, 3], found [4, 3]}}
  %y, %h = ssm.scan dense %u, %a, %b, %c from %a : tensor<9x4xf32>
  func.return
}

// -----

func.func @f(%u: tensor<9x4xf32>, %a: tensor<4x3xf32>, %b: tensor<4x3x1xf32>, %c: tensor<4x1x3xf32>) {
  // expected-error @below {{expected a state of shape [4, 3], found [9, 4]}}
  %y, %h = ssm.scan diagonal %u, %a, %b, %c from %u : tensor<9x4xf32>
  func.return
}

// -----

func.func @f(%u: tensor<9x4xf32>, %a: tensor<4x3xf32>, %b: tensor<4x3x1xf32>, %c: tensor<4x1x3xf32>) {
  // expected-error @below {{expected a step of shape [4] or [4, 3]}}
  %da, %db = ssm.discretise bilinear diagonal %a, %b, %u
  func.return
}

// -----

func.func @f(%u: tensor<9x4xf32>, %a: tensor<4x3xf32>, %b: tensor<4x3x1xf32>, %c: tensor<4x1x3xf32>) {
  // expected-error @below {{expected a state of shape [2, 4]}}
  %y, %h = ssm.causal_conv %u, %a from %u : tensor<9x4xf32>
  func.return
}

// -----

func.func @f(%x: tensor<9x1x6xf32>, %dt: tensor<9x3xf32>, %a: tensor<3x1xf32>, %b: tensor<9x1x1x5xf32>, %d: tensor<6xf32>, %h: tensor<6x5xf32>) {
  // expected-error @below {{a rotation needs pairs of states, found 5}}
  %y, %f = ssm.selective_scan %x, %dt, %a, %b, %b, %d rotation %dt from %h : tensor<9x1x6xf32>
  func.return
}

// -----

func.func @f(%x: tensor<9x1x6xf32>, %dt: tensor<9x3xf32>, %a: tensor<3x1xf32>, %b: tensor<9x1x1x5xf32>, %d: tensor<6xf32>, %h: tensor<6x5xf32>) {
  // expected-error @below {{expected a state of shape [2, 6, 5]}}
  %y, %f = ssm.selective_scan %x, %dt, %a, %b, %b, %d trapezoid %dt from %h : tensor<9x1x6xf32>
  func.return
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<1>
  // expected-error @below {{expected 'a_real' within ±32767, found 32768}}
  neuron.population @m : counts<1, -32767 to 32767> = #ssm.mode with(a_real = 32768, a_imaginary = 0, c_real = 1, c_imaginary = 0)
}

// -----

func.func @f(%xs: tensor<?x?x2xf32>) {
  %ys = ssm.recur %xs dt 0.001 -> tensor<?x?x1xf32> {
  ^step(%x: tensor<2xf32>, %past: tensor<3x2xf32>):
    // expected-error @below {{expected whole delays in 0..65536, found -1..3}}
    %y, %n = ssm.delayed_linear %x, %past weights dense<1x2xf32: [[1, 2]]> delays dense<1x2xi8: [[-1, 3]]>
    ssm.yield %y, %n
  }
  func.return
}
