builtin.module {
  nmc.target {name = "custom_asic", family = "custom_asic", version = "1", capabilities = {max_neurons_per_core = 256 : i64, max_input_axons_per_core = 1024 : i64, max_output_axons_per_core = 4096 : i64, max_delay_ticks = 15 : i64, graded_spike_bits = 24 : i64, programmable = true}, mesh = {width = 1 : i64, height = 1 : i64, cores_per_tile = 256 : i64, max_chips = 1 : i64}, asic = {crossbar_words = 32768 : i64}}
  nmc.note rounding "features": "weights rounded to 8 bits, off by 0.06% (RMS), 0 of 8 lost"
  nmc.note rounding "classes": "weights rounded to 8 bits, off by 0.39% (RMS), 0 of 28 lost; bias off by 0.01% (RMS)"
  nmc.note rounding "features": "decay rounded to 12 bits, off by at most 9.8e-05 (0.9 became 0.899902)"
  neuron.network @branches dt 0.001 {
    asic.chip model cuba_lif reset both floor 1 weight_bits 8 sum_bits 22 state_bits 24 decay_bits 12 payload_bits 24 delay 15 lanes 16 neurons 256 axons 1024 words 32768 routes 4096
    neuron.input @input : counts<1x3x3, 0 to 255>
    asic.neurons @features : spikes<2x2x2> tier 1 = #asic.neuron<reset both, sum 22, state 24, decay 12> with(
      decay = 3686,
      floor = -8388608,
      subtract = 0,
      syn_decay = 0,
      threshold = array<8xi32>) origin(
      current_unit = array<8xf32>,
      voltage_unit = array<8xf32>)
    asic.neurons @classes : spikes<2> tier 2 = #asic.neuron<reset both, sum 22, state 24, decay 12> with(
      decay = 3072,
      floor = -8388608,
      subtract = 0,
      syn_decay = 2048,
      threshold = array<2xi32>) origin(
      current_unit = array<2xf32>,
      voltage_unit = array<2xf32>)
    asic.synapses @input -> @features delay 1 bits 8 exponent 7 conv<array<2x1x2x2xi8> over 1x3x3>
    asic.synapses @features -> @classes delay 1 bits 8 exponent 7 conv<array<2x1x2x2xi8> over 2x2x2 stride [2, 2] groups 2>
    asic.synapses @classes -> @classes delay 1 bits 8 exponent 7 dense<2x2xi8>
    asic.synapses @input -> @classes delay 4 bits 8 exponent 7 dense<2x9xi8>
    asic.neurons @clock : spikes<1> tier 0 = #asic.gate<sum 22, state 24> with(
      threshold = -1)
    asic.synapses @clock -> @classes delay 2 bits 8 exponent 5 dense<2x1xi8>
    asic.synapses @clock -> @classes delay 2 bits 8 exponent 1 dense<2x1xi8>
    neuron.output "output" = @classes : <2>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @features spans<1x2xi32>
      core.tile @classes spans<1x2xi32>
      core.tile @clock spans<1x2xi32>
    }
    core.routes xy loads<4x1x1xf32>
    core.schedule latency 2 tick_ns 1000000
  }
}
