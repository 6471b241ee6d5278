builtin.module {
  nmc.target {name = "dynaps", vendor = "SynSense", family = "dynaps", version = "SE2", capabilities = {max_neurons_per_core = 256 : i64, analog = true}, mesh = {width = 1 : i64, height = 1 : i64, max_chips = 64 : i64}, dynaps = {}}
  nmc.note rounding "classes": "weights rounded to 12 bits, off by 0.03% (RMS), 0 of 28 lost; bias off by 0.05% (RMS)"
  nmc.note rounding "features": "as 4-bit masks over a core's base currents, weights off by 0.01% (RMS), 0 of 32 lost"
  nmc.note rounding "classes": "as 4-bit masks over a core's base currents, weights off by 1.29% (RMS), 0 of 6 lost; biases off by 0.66% (RMS), 0 of 2 lost"
  nmc.note rounding "mismatch": "thresholds, time constants and synapses vary by 10% (seed 0)"
  neuron.network @branches dt 0.001 {
    neuron.input @input : spikes<1x3x3>
    dynaps.neurons @features : spikes<2x2x2> tier 1 = #dynaps.neuron with(
      decay = array<8xf32>,
      threshold = array<8xf32>) origin(
      current_unit = 6.1035156e-05,
      voltage_unit = 6.1035156e-05)
    dynaps.neurons @classes : spikes<2> tier 2 = #dynaps.neuron with(
      decay = array<2xf32>,
      syn_decay = array<2xf32>,
      threshold = array<2xf32>) origin(
      current_unit = array<2xf32>,
      voltage_unit = array<2xf32>)
    dynaps.neurons @clock : spikes<1> tier 0 = #dynaps.neuron with(
      decay = 0.0,
      drive = 108640.0,
      threshold = 17752.0)
    dynaps.neurons @input.relay : spikes<9> tier 1 = #dynaps.neuron with(
      decay = 0.0,
      threshold = array<9xf32>) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    dynaps.neurons @input.relay.relay : spikes<9> tier 2 = #dynaps.neuron with(
      decay = 0.0,
      threshold = array<9xf32>) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    dynaps.neurons @input.relay.relay.relay : spikes<9> tier 3 = #dynaps.neuron with(
      decay = 0.0,
      threshold = array<9xf32>) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    dynaps.neurons @clock.relay : spikes<1> tier 1 = #dynaps.neuron with(
      decay = 0.0,
      threshold = 18164.0) origin(
      current_unit = 1.5258789e-05,
      voltage_unit = 1.5258789e-05)
    dynaps.synapses @input -> @features delay 1 sparse<8x9 values array<32xi32> sources array<32xi32> starts array<9xi32>>
    dynaps.synapses @features -> @classes delay 1 sparse<2x8 values array<8xi32> sources array<8xi32> starts array<3xi32>>
    dynaps.synapses @classes -> @classes delay 1 sparse<2x2 values array<2xi32> sources array<2xi32> starts array<3xi32>>
    dynaps.synapses @input.relay.relay.relay -> @classes delay 1 sparse<2x9 values array<18xi32> sources array<18xi32> starts array<3xi32>>
    dynaps.synapses @clock.relay -> @classes delay 1 sparse<2x1 values array<2xi32> sources array<2xi32> starts array<3xi32>>
    dynaps.synapses @input -> @input.relay delay 1 sparse<9x9 values array<9xi32> sources array<9xi32> starts array<10xi32>>
    dynaps.synapses @input.relay -> @input.relay.relay delay 1 sparse<9x9 values array<9xi32> sources array<9xi32> starts array<10xi32>>
    dynaps.synapses @input.relay.relay -> @input.relay.relay.relay delay 1 sparse<9x9 values array<9xi32> sources array<9xi32> starts array<10xi32>>
    dynaps.synapses @clock -> @clock.relay delay 1 sparse<1x1 values array<1xi32> sources array<1xi32> starts array<2xi32>>
    neuron.output "output" = @classes : <2>
    core.core "standard" at [0, 0, 0, 0] {
      core.tile @features spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 1] {
      core.tile @classes spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 2] {
      core.tile @clock spans<1x2xi32>
    }
    core.core "standard" at [0, 0, 0, 3] {
      core.tile @input.relay spans<1x2xi32>
      core.tile @input.relay.relay spans<1x2xi32>
      core.tile @input.relay.relay.relay spans<1x2xi32>
      core.tile @clock.relay spans<1x2xi32>
    }
    dynaps.board seed 0 mismatch 0.1 with(
      cam = array<68x6xi32>,
      cores = array<4x11xi32>,
      inputs = array<9x5xi32>,
      neurons = array<39x2xi32>,
      sram = array<39x7xi32>)
    core.routes xy loads<4x1x1xf32>
    core.schedule latency 2 tick_ns 1000000
  }
}
