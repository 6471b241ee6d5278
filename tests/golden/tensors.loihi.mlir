builtin.module {
  nmc.target {name = "loihi2", vendor = "Intel", family = "loihi", version = "2", capabilities = {max_neurons_per_core = 8192 : i64, core_memory_kib = 1.920000e+02 : f64, max_input_axons_per_core = 8192 : i64, max_output_axons_per_core = 16384 : i64, max_delay_ticks = 63 : i64, neuron_mem_kib_per = 0.005859375 : f64, parameter_bytes = 2.000000e+00 : f64, syn_mem_kib_per = 0.0009765625 : f64, synapse_group_size = 64 : i64, synapse_header_bits = 10 : i64, synapse_word_bits = 64 : i64, weight_precisions = [1 : i64, 2 : i64, 3 : i64, 4 : i64, 5 : i64, 6 : i64, 7 : i64, 8 : i64], neuron_models = ["if", "lif", "cuba_lif", "s4d"], graded_spike_bits = 24 : i64, programmable = true, on_chip_learning = true, on_chip_plasticity_rules = ["stdp", "r_stdp"], interconnect_bandwidth_mbps = 4.900000e+03 : f64}, numbers = {full_scale_bits = 9 : i64, sum_bits = 16 : i64, state_bits = 18 : i64, decay_bits = 12 : i64, truncation = 1.562500e-02 : f64}, costs = {neuron_access = {pj = 5.120000e+01 : f64, ns = 6.000000e+00 : f64}, neuron_update = {pj = 2.160000e+01 : f64, ns = 3.700000e+00 : f64}, spike = {pj = 6.930000e+01 : f64, ns = 3.000000e+01 : f64}, synapse = {pj = 3.550000e+01 : f64, ns = 3.800000e+00 : f64}, packet_out = {pj = 1.110000e+02 : f64, ns = 5.100000e+00 : f64}, packet_in = {ns = 1.600000e+01 : f64}, hop_x = {pj = 3.000000e+00 : f64, ns = 4.100000e+00 : f64}, hop_y = {pj = 4.200000e+00 : f64, ns = 6.500000e+00 : f64}, chip_hop = {pj = 4.200000e+01 : f64, ns = 6.500000e+01 : f64}, barrier = {ns = 1.800000e+03 : f64}}}
  nmc.note model "cnn": "has 1 ReLU layer, but the chip gives spikes; spike rates over 64 steps stand for activations, within the ranges that --calibrate shows"
  nmc.note rounding "relu1": "weights rounded to 8 bits, drive off by 0.36% (RMS)"
  nmc.note rounding "relu1": "syn_decay rounded to 12 bits, off by at most 0.00024 (1 became 0.999756)"
  nmc.note rounding "relu1": "decay rounded to 12 bits, off by at most 0.00024 (0 became 0.000244141)"
  nmc.calibration {image = #nmc.array<1x1x16xf32>}
  func.func @cnn(%x: tensor<1x1x4x4xf32> {nmc.name = "image"}) -> (tensor<1x2xf32> {nmc.name = "scores"}) attributes {nmc.batched} {
    %weights = nn.constant array<2x8xf32>
    %0 = nn.reshape %x : tensor<1x1x1x4x4xf32>
    %1 = nn.constant array<1x1x1xf32>
    %2 = nn.add %0, %1 : tensor<1x1x1x4x4xf32>
    %3 = nn.constant array<1x1x1xf32>
    %4 = nn.div %2, %3 : tensor<1x1x1x4x4xf32>
    %5 = nn.constant -8.0
    %6 = nn.maximum %4, %5 : tensor<1x1x1x4x4xf32>
    %7 = nn.constant 16.0
    %8 = nn.minimum %6, %7 : tensor<1x1x1x4x4xf32>
    %9 = nn.constant array<65x1x1x1xf32>
    %10 = nn.mul %8, %9 : tensor<1x65x1x4x4xf32>
    %11 = nn.round %10 : tensor<1x65x1x4x4xf32>
    %12 = nn.slice %11 axis 1 start 1 count 64 step 1 : tensor<1x64x1x4x4xf32>
    %13 = nn.slice %11 axis 1 start 0 count 64 step 1 : tensor<1x64x1x4x4xf32>
    %14 = nn.sub %12, %13 : tensor<1x64x1x4x4xf32>
    %15 = device.launch %14 on "chip" : (tensor<1x64x1x4x4xf32>) -> tensor<1x64x2x4x4xf32> {
      neuron.network @stage1 dt 0.001 {
        neuron.input @input1 : counts<1x4x4, -8 to 16>
        loihi.compartments @clock : spikes<1> tier 0 = #loihi.cuba with(
          bias_exp = 6,
          bias_mant = 1,
          du = 4095,
          dv = 4095,
          vth = 0)
        loihi.compartments @relu1 : spikes<2x4x4> tier 1 = #loihi.cuba with(
          du = 0,
          dv = 4095,
          vth = array<32xi32>) origin(
          current_unit = 0.015625,
          rate_unit = 1.475,
          voltage_unit = 0.015625)
        loihi.synapses @input1 -> @relu1 delay 1 bits 8 exponent -1 conv<array<2x1x2x2xi16> over 1x4x4 padding [1, 1, 0, 0]>
        loihi.synapses @clock -> @relu1 delay 1 bits 8 exponent 2 dense<32x1xi16>
        loihi.synapses @clock -> @relu1 delay 1 bits 8 exponent -1 dense<32x1xi16>
        loihi.synapses @relu1 -> @relu1 delay 1 bits 8 exponent 2 sparse<32x32 values array<32xi16> sources array<32xi32> starts array<33xi32>>
        neuron.output "relu1" = @relu1 : <2x4x4>
        core.activity @input1 array<16xf32>
        core.activity @clock 1.0
        core.activity @relu1 array<32xf32>
        core.core "standard" at [0, 0, 0, 0] {
          core.tile @relu1 spans<1x2xi32>
          core.tile @clock spans<1x2xi32>
        }
        core.routes xy loads<4x4x8xf32>
        core.schedule latency 1 tick_ns 2786
      }
    }
    %16 = nn.reduce_sum %15 axis 1 : tensor<1x2x4x4xf32>
    %17 = nn.constant array<1x1x1xf32>
    %active = nn.mul %16, %17 : tensor<1x2x4x4xf32>
    %pooled = nn.max_pool2d %active size [2, 2] stride [2, 2] padding [0, 0, 0, 0] : tensor<1x2x2x2xf32>
    %flat = nn.reshape %pooled : tensor<1x8xf32>
    %y = nn.linear %flat, %weights : tensor<1x2xf32>
    func.return %y : tensor<1x2xf32>
  }
}
