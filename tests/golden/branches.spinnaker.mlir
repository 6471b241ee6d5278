builtin.module {
  nmc.target {name = "spinnaker", vendor = "University of Manchester", family = "spinnaker", version = "1", capabilities = {max_neurons_per_core = 256 : i64, core_memory_kib = 7.536000e+03 : f64, max_delay_ticks = 32 : i64, syn_mem_kib_per = 3.906250e-03 : f64, synapse_header_bits = 64 : i64, weight_precisions = [16 : i64], neuron_models = ["if", "lif", "cuba_lif", "refractory"], on_chip_learning = true, on_chip_plasticity_rules = ["stdp", "r_stdp"], default_spike_rate_hz = 3.000000e+01 : f64}, numbers = {sum_bits = 24 : i64, state_bits = 30 : i64}, mesh = {width = 1 : i64, height = 1 : i64, cores_per_tile = 16 : i64}, spinnaker = {}}
  nmc.note model "input": "the chip's spikes are binary; counts above 1 are clipped"
  nmc.note rounding "features": "weights rounded to fit the ring buffers, off by 0.00% (RMS), 0 of 32 lost"
  nmc.note rounding "classes": "weights rounded to fit the ring buffers, off by 0.00% (RMS), 0 of 30 lost"
  nmc.note rounding "features": "a state is rounded to s16.15 each time it decays"
  nmc.note rounding "classes": "a state is rounded to s16.15 each time it decays"
  neuron.network @branches dt 0.001 {
    neuron.input @input : spikes<1x3x3> clipped
    spinnaker.neurons @features : spikes<2x2x2> tier 1 = #spinnaker.fixed<reset zero> with(
      decay = 966367616,
      shift = 4,
      syn_decay = 0,
      threshold = 1048576) origin(
      current_unit = 9.536743e-07,
      voltage_unit = 9.536743e-07)
    spinnaker.neurons @classes : spikes<2> tier 2 = #spinnaker.fixed<reset zero> with(
      decay = 805306368,
      shift = 4,
      syn_decay = 536870912,
      threshold = array<2xi32>) origin(
      current_unit = array<2xf32>,
      voltage_unit = array<2xf32>)
    spinnaker.rows @input -> @features delay 1 bits 16 dense<8x9xi32>
    spinnaker.rows @input -> @features delay 1 bits 16 sparse<8x9 values array<8xi32> sources array<8xi32> starts array<9xi32>>
    spinnaker.rows @features -> @classes delay 1 bits 16 dense<2x8xi32>
    spinnaker.rows @classes -> @classes delay 1 bits 16 dense<2x2xi32>
    spinnaker.rows @input -> @classes delay 4 bits 16 dense<2x9xi32>
    spinnaker.rows @input -> @classes delay 4 bits 16 dense<2x9xi32>
    spinnaker.neurons @clock : spikes<1> tier 0 = #spinnaker.fixed<reset zero> with(
      decay = 0,
      shift = 0,
      syn_decay = 0,
      threshold = -1)
    spinnaker.rows @clock -> @classes delay 2 bits 16 dense<2x1xi32>
    neuron.output "output" = @classes : <2>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @clock spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 1] {
      core.tile @features spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 2] {
      core.tile @classes spans<1x2xi32>
    }
    spinnaker.keys @input array<1xi64>
    spinnaker.keys @features array<1xi64>
    spinnaker.keys @classes array<1xi64>
    spinnaker.keys @clock array<1xi64>
    spinnaker.router at [0, 0] capacity 1023 array<2x3xi64>
    core.routes xy loads<4x1x1xf32>
    core.schedule latency 2 tick_ns 1000000
  }
}
