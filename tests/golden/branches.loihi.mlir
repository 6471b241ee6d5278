builtin.module {
  nmc.target {name = "loihi2", vendor = "Intel", family = "loihi", version = "2", capabilities = {max_neurons_per_core = 8192 : i64, core_memory_kib = 1.920000e+02 : f64, max_input_axons_per_core = 8192 : i64, max_output_axons_per_core = 16384 : i64, max_delay_ticks = 63 : i64, neuron_mem_kib_per = 0.005859375 : f64, parameter_bytes = 2.000000e+00 : f64, syn_mem_kib_per = 0.0009765625 : f64, synapse_group_size = 64 : i64, synapse_header_bits = 10 : i64, synapse_word_bits = 64 : i64, weight_precisions = [1 : i64, 2 : i64, 3 : i64, 4 : i64, 5 : i64, 6 : i64, 7 : i64, 8 : i64], neuron_models = ["if", "lif", "cuba_lif", "s4d"], graded_spike_bits = 24 : i64, programmable = true, on_chip_learning = true, on_chip_plasticity_rules = ["stdp", "r_stdp"], interconnect_bandwidth_mbps = 4.900000e+03 : f64}, numbers = {full_scale_bits = 9 : i64, sum_bits = 16 : i64, state_bits = 18 : i64, decay_bits = 12 : i64, truncation = 1.562500e-02 : f64}, costs = {neuron_access = {pj = 5.120000e+01 : f64, ns = 6.000000e+00 : f64}, neuron_update = {pj = 2.160000e+01 : f64, ns = 3.700000e+00 : f64}, spike = {pj = 6.930000e+01 : f64, ns = 3.000000e+01 : f64}, synapse = {pj = 3.550000e+01 : f64, ns = 3.800000e+00 : f64}, packet_out = {pj = 1.110000e+02 : f64, ns = 5.100000e+00 : f64}, packet_in = {ns = 1.600000e+01 : f64}, hop_x = {pj = 3.000000e+00 : f64, ns = 4.100000e+00 : f64}, hop_y = {pj = 4.200000e+00 : f64, ns = 6.500000e+00 : f64}, chip_hop = {pj = 4.200000e+01 : f64, ns = 6.500000e+01 : f64}, barrier = {ns = 1.800000e+03 : f64}}}
  nmc.note rounding "classes": "weights rounded to 8 bits, off by 0.50% (RMS), 0 of 28 lost; bias off by 0.95% (RMS)"
  nmc.note rounding "features": "decay rounded to 12 bits, off by at most 9.8e-05 (0.9 became 0.899902)"
  neuron.network @branches dt 0.001 {
    neuron.input @input : counts<1x3x3, 0 to 255>
    loihi.compartments @features : spikes<2x2x2> tier 1 = #loihi.cuba with(
      du = 4095,
      dv = 410,
      vth = 320) origin(
      current_unit = 4.8828126e-05,
      voltage_unit = 4.8828126e-05)
    loihi.compartments @classes : spikes<2> tier 2 = #loihi.cuba with(
      du = 2047,
      dv = 1024,
      vth = 634) origin(
      current_unit = 2.464511e-05,
      voltage_unit = 2.464511e-05)
    loihi.synapses @input -> @features delay 1 bits 8 conv<array<2x1x2x2xi16> over 1x3x3>
    loihi.synapses @features -> @classes delay 1 bits 8 conv<array<2x1x2x2xi16> over 2x2x2 stride [2, 2] groups 2>
    loihi.synapses @classes -> @classes delay 1 bits 8 dense<2x2xi16>
    loihi.synapses @input -> @classes delay 4 bits 8 dense<2x9xi16>
    loihi.compartments @clock : spikes<1> tier 0 = #loihi.cuba with(
      bias_exp = 6,
      bias_mant = 1,
      du = 4095,
      dv = 4095,
      vth = 0)
    loihi.synapses @clock -> @classes delay 2 bits 8 dense<2x1xi16>
    neuron.output "output" = @classes : <2>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @features spans<1x2xi32>
      core.tile @clock spans<1x2xi32>
    }
    core.routes xy loads<4x4x8xf32>
    core.schedule latency 2 tick_ns 1946
  }
}
