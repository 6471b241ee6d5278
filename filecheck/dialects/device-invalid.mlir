// RUN: nmc-opt %s --split-input-file --verify-diagnostics

func.func @no_steps(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{expected [..., steps, 2] for @x, found 2}}
  %y = device.launch %x on "chip" : (tensor<2xf32>) -> tensor<2xf32> {
    neuron.network @stage1 dt 0.001 {
      neuron.input @x : spikes<2>
      neuron.output "y" = @x : <2>
    }
  }
  func.return %y : tensor<2xf32>
}

// -----

func.func @other_steps(%x: tensor<8x2xf32>) -> tensor<4x2xf32> {
  // expected-error @+1 {{expected a result for each output: 8x2}}
  %y = device.launch %x on "chip" : (tensor<8x2xf32>) -> tensor<4x2xf32> {
    neuron.network @stage1 dt 0.001 {
      neuron.input @x : spikes<2>
      neuron.output "y" = @x : <2>
    }
  }
  func.return %y : tensor<4x2xf32>
}

// -----

func.func @two_operands(%x: tensor<8x2xf32>) -> tensor<8x2xf32> {
  // expected-error @+1 {{expected an operand for each of 1 inputs, found 2}}
  %y = device.launch %x, %x on "chip" : (tensor<8x2xf32>, tensor<8x2xf32>) -> tensor<8x2xf32> {
    neuron.network @stage1 dt 0.001 {
      neuron.input @x : spikes<2>
      neuron.output "y" = @x : <2>
    }
  }
  func.return %y : tensor<8x2xf32>
}

// -----

func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> attributes {nmc.step_states = 0} {
  %a = device.launch %x on "host" : (tensor<2xf32>) -> tensor<2xf32> {
    neuron.network @stage0 dt 1.0 {
      neuron.input @x : counts<2, 0 to 3>
      neuron.output "a" = @x : <2>
    }
  }
  %y = device.launch %a on "chip" : (tensor<2xf32>) -> tensor<2xf32> {
    neuron.network @stage1 dt 1.0 {
      // expected-error @+1 {{@a carries counts<2, 0 to 3>, found spikes<2>}}
      neuron.input @a : spikes<2>
      neuron.output "y" = @a : <2>
    }
  }
  func.return %y : tensor<2xf32>
}

// -----

func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> attributes {nmc.step_states = 0} {
  %a = device.launch %x on "host" : (tensor<2xf32>) -> tensor<2xf32> {
    neuron.network @stage0 dt 1.0 {
      neuron.input @x : spikes<2>
      neuron.output "a" = @x : <2>
    }
  }
  // expected-error @+1 {{expected one dt in all stages, found [0.5, 1.0]}}
  %y = device.launch %a on "chip" : (tensor<2xf32>) -> tensor<2xf32> {
    neuron.network @stage1 dt 0.5 {
      neuron.input @a : spikes<2>
      neuron.output "y" = @a : <2>
    }
  }
  func.return %y : tensor<2xf32>
}

// -----

// expected-error @+1 {{expected the region to hold one program}}
device.launch on "chip" : () -> () {
^empty:
}
