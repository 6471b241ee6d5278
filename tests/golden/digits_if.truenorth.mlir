builtin.module {
  nmc.target {name = "truenorth", vendor = "IBM", family = "truenorth", version = "1", capabilities = {max_neurons_per_core = 256 : i64, max_input_axons_per_core = 256 : i64, max_fan_in = 256 : i64, max_delay_ticks = 15 : i64, weight_precisions = [9 : i64]}, numbers = {sum_bits = 18 : i64, state_bits = 18 : i64}, mesh = {width = 64 : i64, height = 64 : i64, cores_per_tile = 1 : i64, max_chips = 16 : i64}}
  nmc.note rounding "hidden": "weights rounded to 9 bits, off by 0.30% (RMS), 27 of 6144 lost"
  nmc.note rounding "classes": "weights rounded to 9 bits, off by 0.35% (RMS), 8 of 960 lost"
  nmc.note rounding "hidden": "weights built from four a neuron on up to 4 axons each, off by a further 8.28% (RMS), 636 of 6117 lost"
  nmc.note rounding "classes": "weights built from four a neuron on up to 3 axons each, off by a further 4.65% (RMS), 50 of 952 lost"
  neuron.network @digits_if dt 0.001 {
    neuron.input @pixels : spikes<64>
    truenorth.neurons @hidden : spikes<96> tier 2 = #truenorth.neuron with(
      current_potential = 131072,
      negative_threshold = -131072,
      positive_threshold = array<96xi32>,
      reset_potential = 131072,
      weight0 = array<96xi32>,
      weight1 = array<96xi32>,
      weight2 = array<96xi32>,
      weight3 = array<96xi32>) origin(
      current_unit = array<96xf32>,
      voltage_offset = array<96xf32>,
      voltage_unit = array<96xf32>)
    truenorth.neurons @classes : spikes<10> tier 4 = #truenorth.neuron with(
      current_potential = 131072,
      negative_threshold = -131072,
      positive_threshold = array<10xi32>,
      reset_potential = 131072,
      weight0 = array<10xi32>,
      weight1 = array<10xi32>,
      weight2 = array<10xi32>,
      weight3 = array<10xi32>) origin(
      current_unit = array<10xf32>,
      voltage_offset = array<10xf32>,
      voltage_unit = array<10xf32>)
    truenorth.neurons @pixels.splitter : spikes<256> tier 1 = #truenorth.neuron with(
      axon_type = array<256xi32>,
      positive_threshold = 1,
      weight0 = 1) attributes {nmc.role = "splitter"}
    truenorth.neurons @hidden.splitter : spikes<2123> tier 3 = #truenorth.neuron with(
      axon_type = array<2123xi32>,
      positive_threshold = 1,
      weight0 = 1) attributes {nmc.role = "splitter"}
    truenorth.crossbar @pixels.splitter -> @hidden delay 1 sparse<96x256 values array<11719xi16> sources array<11719xi32> starts array<97xi32>>
    truenorth.crossbar @hidden.splitter -> @classes delay 1 sparse<10x2123 values array<2123xi16> sources array<2123xi32> starts array<11xi32>>
    truenorth.crossbar @pixels -> @pixels.splitter delay 1 sparse<256x64 values array<256xi16> sources array<256xi32> starts array<257xi32>>
    truenorth.crossbar @hidden -> @hidden.splitter delay 1 sparse<2123x96 values array<2123xi16> sources array<2123xi32> starts array<2124xi32>>
    neuron.output "spikes" = @classes : <10>
    core.core "standard" at [0, 0, 2, 0] {
      core.tile @hidden spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 3, 0] {
      core.tile @pixels.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 1, 0] {
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 2, 1, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 1, 1, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 3, 1, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 2, 0, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 1, 2, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 2, 2, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 1, 0, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 3, 0, 0] {
      core.tile @classes spans<1x2xi32>
      core.tile @hidden.splitter spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @classes spans<1x2xi32>
    }
    core.core "standard" at [0, 3, 2, 0] {
      core.tile @classes spans<1x2xi32>
    }
    core.routes yx loads<4x64x64xf32>
    core.schedule latency 4 tick_ns 1000000
  }
}
