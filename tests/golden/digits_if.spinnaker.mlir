builtin.module {
  nmc.target {name = "spinnaker", vendor = "University of Manchester", family = "spinnaker", version = "1", capabilities = {max_neurons_per_core = 256 : i64, core_memory_kib = 7.536000e+03 : f64, max_delay_ticks = 32 : i64, syn_mem_kib_per = 3.906250e-03 : f64, synapse_header_bits = 64 : i64, weight_precisions = [16 : i64], neuron_models = ["if", "lif", "cuba_lif", "refractory"], on_chip_learning = true, on_chip_plasticity_rules = ["stdp", "r_stdp"], default_spike_rate_hz = 3.000000e+01 : f64}, numbers = {sum_bits = 24 : i64, state_bits = 30 : i64}, mesh = {width = 1 : i64, height = 1 : i64, cores_per_tile = 16 : i64}, spinnaker = {}}
  nmc.note rounding "hidden": "weights rounded to fit the ring buffers, off by 0.02% (RMS), 2 of 6144 lost"
  nmc.note rounding "classes": "weights rounded to fit the ring buffers, off by 0.04% (RMS), 1 of 960 lost"
  neuron.network @digits_if dt 0.001 {
    neuron.input @pixels : spikes<64>
    spinnaker.neurons @hidden : spikes<96> tier 1 = #spinnaker.fixed<reset zero> with(
      decay = 1073741824,
      shift = 4,
      syn_decay = 0,
      threshold = array<96xi32>) origin(
      current_unit = array<96xf32>,
      voltage_unit = array<96xf32>)
    spinnaker.neurons @classes : spikes<10> tier 2 = #spinnaker.fixed<reset zero> with(
      decay = 1073741824,
      shift = 4,
      syn_decay = 0,
      threshold = array<10xi32>) origin(
      current_unit = array<10xf32>,
      voltage_unit = array<10xf32>)
    spinnaker.rows @pixels -> @hidden delay 1 bits 16 dense<96x64xi32>
    spinnaker.rows @pixels -> @hidden delay 1 bits 16 dense<96x64xi32>
    spinnaker.rows @hidden -> @classes delay 1 bits 16 dense<10x96xi32>
    spinnaker.rows @hidden -> @classes delay 1 bits 16 dense<10x96xi32>
    neuron.output "spikes" = @classes : <10>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @hidden spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 1] {
      core.tile @classes spans<1x2xi32>
    }
    spinnaker.keys @pixels array<1xi64>
    spinnaker.keys @hidden array<1xi64>
    spinnaker.keys @classes array<1xi64>
    spinnaker.router at [0, 0] capacity 1023 array<2x3xi64>
    core.routes xy loads<4x1x1xf32>
    core.schedule latency 2 tick_ns 1000000
  }
}
