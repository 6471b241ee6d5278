// RUN: ROUNDTRIP

func.func @model(%x: tensor<3x8x2xf32>) -> tensor<3x8x1xf32> {
  %spikes = device.launch %x on "chip" : (tensor<3x8x2xf32>) -> tensor<3x8x1xf32> {
    neuron.network @stage1 dt 0.001 {
      neuron.input @x : counts<2, 0 to 3>
      neuron.population @lif : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
      neuron.projection @x -> @lif dense<1x2xf32: [[1.0, 0.5]]>
      neuron.output "y" = @lif : <1>
    }
  }
  func.return %spikes : tensor<3x8x1xf32>
}

// CHECK:      %{{.*}} = device.launch %x on "chip" : (tensor<3x8x2xf32>) -> tensor<3x8x1xf32> {
// CHECK-NEXT:   neuron.network @stage1 dt 0.001 {
// CHECK-NEXT:     neuron.input @x : counts<2, 0 to 3>
// CHECK:          neuron.output "y" = @lif : <1>

func.func @step(%x: tensor<2xf32>) -> tensor<2xf32> attributes {nmc.step_states = 0} {
  %y = device.launch %x on "host" attributes {reason = "why"} : (tensor<2xf32>) -> tensor<2xf32> {
    neuron.network @stage0 dt 1.0 {
      neuron.input @x : real<2>
      neuron.output "y" = @x : <2>
    }
  }
  func.return %y : tensor<2xf32>
}

// CHECK: %y = device.launch %x on "host" attributes {reason = "why"} : (tensor<2xf32>) -> tensor<2xf32> {
