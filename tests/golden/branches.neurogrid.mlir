builtin.module {
  nmc.target {name = "neurogrid", vendor = "Stanford University", family = "neurogrid", version = "1", capabilities = {max_neurons_per_core = 65536 : i64, analog = true}, mesh = {width = 1 : i64, height = 1 : i64, cores_per_tile = 1 : i64, max_chips = 16 : i64}, neurogrid = {}}
  nmc.note rounding "classes": "weights rounded to 12 bits, off by 0.03% (RMS), 0 of 28 lost; bias off by 0.05% (RMS)"
  nmc.note rounding "classes": "the arbor from 'features' is off by up to 0.007%"
  nmc.note rounding "features": "as shared synapses (repeats = 4), weights off by 2.21% (RMS), 0 of 32 lost"
  nmc.note rounding "classes": "as shared synapses (repeats = 4), weights off by 8.82% (RMS), 0 of 4 lost; biases off by 0.09% (RMS), 0 of 2 lost"
  nmc.note rounding "mismatch": "thresholds, time constants and synapses vary by 10% (seed 0)"
  neuron.network @branches dt 0.001 {
    neuron.input @input : spikes<1x3x3>
    neurogrid.neurons @features : spikes<2x2x2> tier 1 = #neurogrid.neuron with(
      decay = array<8xf32>,
      threshold = array<8xf32>) origin(
      current_unit = 6.1035156e-05,
      voltage_unit = 6.1035156e-05)
    neurogrid.neurons @classes : spikes<2> tier 2 = #neurogrid.neuron with(
      decay = array<2xf32>,
      syn_decay = array<2xf32>,
      threshold = array<2xf32>) origin(
      current_unit = array<2xf32>,
      voltage_unit = array<2xf32>)
    neurogrid.neurons @clock : spikes<1> tier 0 = #neurogrid.neuron with(
      decay = 0.0,
      drive = 124544.0,
      threshold = 17136.0)
    neurogrid.neurons @input.relay : spikes<9> tier 1 = #neurogrid.neuron with(
      decay = 0.0,
      threshold = array<9xf32>) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    neurogrid.neurons @input.relay.relay : spikes<9> tier 2 = #neurogrid.neuron with(
      decay = 0.0,
      threshold = array<9xf32>) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    neurogrid.neurons @input.relay.relay.relay : spikes<9> tier 3 = #neurogrid.neuron with(
      decay = 0.0,
      threshold = array<9xf32>) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    neurogrid.neurons @clock.relay : spikes<1> tier 1 = #neurogrid.neuron with(
      decay = 0.0,
      threshold = 17756.0) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    neurogrid.synapses @input -> @features delay 1 sparse<8x9 values array<32xi32> sources array<32xi32> starts array<9xi32>>
    neurogrid.synapses @features -> @classes delay 1 sparse<2x8 values array<8xi32> sources array<8xi32> starts array<3xi32>>
    neurogrid.synapses @classes -> @classes delay 1 sparse<2x2 values array<2xi32> sources array<2xi32> starts array<3xi32>>
    neurogrid.synapses @input.relay.relay.relay -> @classes delay 1 sparse<2x9 values array<18xi32> sources array<18xi32> starts array<3xi32>>
    neurogrid.synapses @clock.relay -> @classes delay 1 sparse<2x1 values array<2xi32> sources array<2xi32> starts array<3xi32>>
    neurogrid.synapses @input -> @input.relay delay 1 sparse<9x9 values array<9xi32> sources array<9xi32> starts array<10xi32>>
    neurogrid.synapses @input.relay -> @input.relay.relay delay 1 sparse<9x9 values array<9xi32> sources array<9xi32> starts array<10xi32>>
    neurogrid.synapses @input.relay.relay -> @input.relay.relay.relay delay 1 sparse<9x9 values array<9xi32> sources array<9xi32> starts array<10xi32>>
    neurogrid.synapses @clock -> @clock.relay delay 1 sparse<1x1 values array<1xi32> sources array<1xi32> starts array<2xi32>>
    neuron.output "output" = @classes : <2>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @features spans<1x2xi32>
    }
    core.core "standard" at [1, 0, 0, 0] {
      core.tile @classes spans<1x2xi32>
    }
    core.core "standard" at [2, 0, 0, 0] {
      core.tile @clock spans<1x2xi32>
    }
    core.core "standard" at [3, 0, 0, 0] {
      core.tile @input.relay spans<1x2xi32>
      core.tile @input.relay.relay spans<1x2xi32>
      core.tile @input.relay.relay.relay spans<1x2xi32>
      core.tile @clock.relay spans<1x2xi32>
    }
    neurogrid.board seed 0 mismatch 0.1 with(
      accepts = array<1x3xi32>,
      arbors = array<1x6xi32>,
      cores = array<4x9xi32>,
      neurons = array<39x2xi32>,
      routes = array<1x2xi32>,
      table = array<92x6xi32>,
      wires = array<9x2xi32>)
    core.schedule latency 2 tick_ns 1000000
  }
}
