builtin.module {
  nmc.target {name = "truenorth", vendor = "IBM", family = "truenorth", version = "1", capabilities = {max_neurons_per_core = 256 : i64, max_input_axons_per_core = 256 : i64, max_fan_in = 256 : i64, max_delay_ticks = 15 : i64, weight_precisions = [9 : i64]}, numbers = {sum_bits = 18 : i64, state_bits = 18 : i64}, mesh = {width = 64 : i64, height = 64 : i64, cores_per_tile = 1 : i64, max_chips = 16 : i64}}
  nmc.note model "input": "the chip's spikes are binary; counts above 1 are clipped"
  nmc.note model "features": "decays exponentially, to 0.9 of its voltage a step, but TrueNorth's leak is linear; it leaks a constant amount, which --calibrate fits, and never falls below rest"
  nmc.note model "classes": "has a synaptic current that decays, which TrueNorth lacks; a spike's whole charge arrives at once"
  nmc.note model "classes": "decays exponentially, to 0.75 of its voltage a step, but TrueNorth's leak is linear; it leaks a constant amount, which --calibrate fits, and never falls below rest"
  nmc.note rounding "features": "weights rounded to 9 bits, off by 0.00% (RMS), 0 of 8 lost; bias off by 0.00% (RMS)"
  nmc.note rounding "classes": "weights rounded to 9 bits, off by 0.00% (RMS), 0 of 28 lost"
  neuron.network @branches dt 0.001 {
    neuron.input @input : spikes<1x3x3> clipped
    truenorth.neurons @features : spikes<2x2x2> tier 2 = #truenorth.neuron with(
      axon_type = 2,
      current_potential = array<8xi32>,
      leak = array<8xi32>,
      positive_threshold = array<8xi32>,
      weight0 = array<8xi32>,
      weight1 = array<8xi32>,
      weight2 = array<8xi32>,
      weight3 = array<8xi32>) origin(
      current_unit = array<8xf32>,
      voltage_unit = array<8xf32>)
    truenorth.neurons @classes : spikes<2> tier 4 = #truenorth.neuron with(
      current_potential = array<2xi32>,
      leak = array<2xi32>,
      positive_threshold = array<2xi32>,
      weight0 = array<2xi32>,
      weight1 = array<2xi32>,
      weight2 = array<2xi32>) origin(
      current_unit = array<2xf32>,
      voltage_unit = array<2xf32>)
    truenorth.neurons @clock : spikes<1> tier 0 = #truenorth.neuron with(
      leak = 1,
      positive_threshold = 1)
    truenorth.neurons @classes.duplicate : spikes<2> tier 4 = #truenorth.neuron with(
      current_potential = array<2xi32>,
      leak = array<2xi32>,
      positive_threshold = array<2xi32>,
      weight0 = array<2xi32>,
      weight1 = array<2xi32>,
      weight2 = array<2xi32>) attributes {nmc.role = "duplicate"}
    truenorth.neurons @input.splitter : spikes<32> tier 1 = #truenorth.neuron with(
      axon_type = array<32xi32>,
      positive_threshold = 1,
      weight0 = 1) attributes {nmc.role = "splitter"}
    truenorth.crossbar @input.splitter -> @features delay 1 sparse<8x32 values array<32xi16> sources array<32xi32> starts array<9xi32>>
    truenorth.crossbar @features -> @classes delay 2 sparse<2x8 values array<8xi16> sources array<8xi32> starts array<3xi32>>
    truenorth.crossbar @classes.duplicate -> @classes delay 1 sparse<2x2 values array<2xi16> sources array<2xi32> starts array<3xi32>>
    truenorth.crossbar @input.splitter -> @classes delay 5 sparse<2x32 values array<18xi16> sources array<18xi32> starts array<3xi32>>
    truenorth.crossbar @features -> @classes.duplicate delay 2 sparse<2x8 values array<8xi16> sources array<8xi32> starts array<3xi32>>
    truenorth.crossbar @classes.duplicate -> @classes.duplicate delay 1 sparse<2x2 values array<2xi16> sources array<2xi32> starts array<3xi32>>
    truenorth.crossbar @input.splitter -> @classes.duplicate delay 5 sparse<2x32 values array<18xi16> sources array<18xi32> starts array<3xi32>>
    truenorth.crossbar @input -> @input.splitter delay 1 sparse<32x9 values array<32xi16> sources array<32xi32> starts array<33xi32>>
    neuron.output "output" = @classes : <2>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @features spans<1x2xi32>
      core.tile @classes spans<1x2xi32>
      core.tile @clock spans<1x2xi32>
      core.tile @classes.duplicate spans<1x2xi32>
      core.tile @input.splitter spans<1x2xi32>
    }
    core.routes xy loads<4x64x64xf32>
    core.schedule latency 4 tick_ns 1000000
  }
}
