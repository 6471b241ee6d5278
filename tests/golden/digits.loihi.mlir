builtin.module {
  nmc.target {name = "loihi2", vendor = "Intel", family = "loihi", version = "2", capabilities = {max_neurons_per_core = 8192 : i64, core_memory_kib = 1.920000e+02 : f64, max_input_axons_per_core = 8192 : i64, max_output_axons_per_core = 16384 : i64, max_delay_ticks = 63 : i64, neuron_mem_kib_per = 0.005859375 : f64, parameter_bytes = 2.000000e+00 : f64, syn_mem_kib_per = 0.0009765625 : f64, synapse_group_size = 64 : i64, synapse_header_bits = 10 : i64, synapse_word_bits = 64 : i64, weight_precisions = [1 : i64, 2 : i64, 3 : i64, 4 : i64, 5 : i64, 6 : i64, 7 : i64, 8 : i64], neuron_models = ["if", "lif", "cuba_lif", "s4d"], graded_spike_bits = 24 : i64, programmable = true, on_chip_learning = true, on_chip_plasticity_rules = ["stdp", "r_stdp"], interconnect_bandwidth_mbps = 4.900000e+03 : f64}, numbers = {full_scale_bits = 9 : i64, sum_bits = 16 : i64, state_bits = 18 : i64, decay_bits = 12 : i64, truncation = 1.562500e-02 : f64}, costs = {neuron_access = {pj = 5.120000e+01 : f64, ns = 6.000000e+00 : f64}, neuron_update = {pj = 2.160000e+01 : f64, ns = 3.700000e+00 : f64}, spike = {pj = 6.930000e+01 : f64, ns = 3.000000e+01 : f64}, synapse = {pj = 3.550000e+01 : f64, ns = 3.800000e+00 : f64}, packet_out = {pj = 1.110000e+02 : f64, ns = 5.100000e+00 : f64}, packet_in = {ns = 1.600000e+01 : f64}, hop_x = {pj = 3.000000e+00 : f64, ns = 4.100000e+00 : f64}, hop_y = {pj = 4.200000e+00 : f64, ns = 6.500000e+00 : f64}, chip_hop = {pj = 4.200000e+01 : f64, ns = 6.500000e+01 : f64}, barrier = {ns = 1.800000e+03 : f64}}}
  nmc.note rounding "hidden": "weights rounded to 8 bits, off by 1.22% (RMS), 122 of 6144 lost"
  nmc.note rounding "classes": "weights rounded to 8 bits, off by 1.09% (RMS), 19 of 960 lost"
  neuron.network @digits dt 0.001 {
    neuron.input @pixels : counts<64, 0 to 255>
    loihi.compartments @hidden : spikes<96> tier 1 = #loihi.cuba with(
      du = 4095,
      dv = 512,
      vth = 221) origin(
      current_unit = 7.070136e-05,
      voltage_unit = 7.070136e-05)
    loihi.compartments @classes : spikes<10> tier 2 = #loihi.cuba with(
      du = 4095,
      dv = 512,
      vth = 150) origin(
      current_unit = 0.00010416667,
      voltage_unit = 0.00010416667)
    loihi.synapses @pixels -> @hidden delay 1 bits 8 dense<96x64xi16>
    loihi.synapses @hidden -> @classes delay 1 bits 8 dense<10x96xi16>
    neuron.output "spikes" = @classes : <10>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @hidden spans<1x2xi32>
      core.tile @classes spans<1x2xi32>
    }
    core.routes xy loads<4x4x8xf32>
    core.schedule latency 2 tick_ns 2865
  }
}
