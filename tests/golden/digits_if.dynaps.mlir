builtin.module {
  nmc.target {name = "dynaps", vendor = "SynSense", family = "dynaps", version = "SE2", capabilities = {max_neurons_per_core = 256 : i64, analog = true}, mesh = {width = 1 : i64, height = 1 : i64, max_chips = 64 : i64}, dynaps = {}}
  nmc.note model "pixels": "the chip's spikes are binary; counts above 1 are clipped"
  nmc.note rounding "hidden": "weights rounded to 12 bits, off by 0.04% (RMS), 4 of 6144 lost"
  nmc.note rounding "classes": "weights rounded to 12 bits, off by 0.04% (RMS), 2 of 960 lost"
  nmc.note model "classes": "needs 96 CAM entries in one neuron, but the limit is 64; the weakest 318 of its 958 synapses are dropped, which bring 12.3% of its input (RMS)"
  nmc.note rounding "hidden": "as 4-bit masks over a core's base currents, weights off by 6.64% (RMS), 597 of 6140 lost"
  nmc.note rounding "classes": "as 4-bit masks over a core's base currents, weights off by 6.03% (RMS), 0 of 640 lost"
  nmc.note rounding "classes": "once rounded, it would change its rates by about 14% when a tenth of its sources fire: its weights and biases must be 4-bit masks over a core's base currents"
  nmc.note rounding "mismatch": "thresholds, time constants and synapses vary by 10% (seed 0)"
  neuron.network @digits_if dt 0.001 {
    neuron.input @pixels : spikes<64> clipped
    dynaps.neurons @hidden : spikes<96> tier 1 = #dynaps.neuron with(
      threshold = array<96xf32>) origin(
      current_unit = array<96xf32>,
      voltage_unit = array<96xf32>)
    dynaps.neurons @classes : spikes<10> tier 2 = #dynaps.neuron with(
      threshold = array<10xf32>) origin(
      current_unit = array<10xf32>,
      voltage_unit = array<10xf32>)
    dynaps.synapses @pixels -> @hidden delay 1 sparse<96x64 values array<5543xi32> sources array<5543xi32> starts array<97xi32>>
    dynaps.synapses @hidden -> @classes delay 1 sparse<10x96 values array<640xi32> sources array<640xi32> starts array<11xi32>>
    neuron.output "spikes" = @classes : <10>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @hidden spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 1] {
      core.tile @classes spans<1x2xi32>
    }
    dynaps.board seed 0 mismatch 0.1 with(
      cam = array<6183x6xi32>,
      cores = array<2x11xi32>,
      inputs = array<64x5xi32>,
      neurons = array<106x2xi32>,
      sram = array<95x7xi32>)
    core.routes xy loads<4x1x1xf32>
    core.schedule latency 2 tick_ns 1000000
  }
}
