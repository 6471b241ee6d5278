builtin.module {
  nmc.target {name = "custom_asic", family = "custom_asic", version = "1", capabilities = {max_neurons_per_core = 256 : i64, max_input_axons_per_core = 1024 : i64, max_output_axons_per_core = 4096 : i64, max_delay_ticks = 15 : i64, graded_spike_bits = 24 : i64, programmable = true}, mesh = {width = 1 : i64, height = 1 : i64, cores_per_tile = 256 : i64, max_chips = 1 : i64}, asic = {crossbar_words = 32768 : i64}}
  nmc.note rounding "hidden": "weights rounded to 8 bits, off by 0.60% (RMS), 69 of 6144 lost"
  nmc.note rounding "classes": "weights rounded to 8 bits, off by 0.75% (RMS), 16 of 960 lost"
  neuron.network @digits dt 0.001 {
    asic.chip model cuba_lif reset both floor 1 weight_bits 8 sum_bits 22 state_bits 24 decay_bits 12 payload_bits 24 delay 15 lanes 16 neurons 256 axons 1024 words 32768 routes 4096
    neuron.input @pixels : counts<64, 0 to 255>
    asic.neurons @hidden : spikes<96> tier 1 = #asic.neuron<reset both, sum 22, state 24, decay 12> with(
      decay = 3584,
      floor = -8388608,
      subtract = 0,
      syn_decay = 0,
      threshold = array<96xi32>) origin(
      current_unit = array<96xf32>,
      voltage_unit = array<96xf32>)
    asic.neurons @classes : spikes<10> tier 2 = #asic.neuron<reset both, sum 22, state 24, decay 12> with(
      decay = 3584,
      floor = -8388608,
      subtract = 0,
      syn_decay = 0,
      threshold = array<10xi32>) origin(
      current_unit = array<10xf32>,
      voltage_unit = array<10xf32>)
    asic.synapses @pixels -> @hidden delay 1 bits 8 exponent 7 dense<96x64xi8>
    asic.synapses @hidden -> @classes delay 1 bits 8 exponent 7 dense<10x96xi8>
    neuron.output "spikes" = @classes : <10>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @hidden spans<1x2xi32>
      core.tile @classes spans<1x2xi32>
    }
    core.routes xy loads<4x1x1xf32>
    core.schedule latency 2 tick_ns 1000000
  }
}
