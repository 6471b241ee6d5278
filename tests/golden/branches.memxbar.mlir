builtin.module {
  nmc.target {name = "memxbar", family = "memxbar", capabilities = {analog = true}, crossbar = {}}
  nmc.note assumed "input": "whole counts up to 127, mostly 0 or 1, or else ADCs may clip; pass --calibrate"
  nmc.note rounding "features": "weights from 'input' rounded to +/-63, off by 0.79% (RMS), 0 of 8 lost"
  nmc.note rounding "classes": "weights from 'features' rounded to +/-63, off by 0.00% (RMS), 0 of 8 lost"
  nmc.note rounding "classes": "weights from 'classes' rounded to +/-63, off by 0.00% (RMS), 0 of 2 lost"
  nmc.note rounding "classes": "weights from 'input' rounded to +/-63, off by 0.00% (RMS), 0 of 18 lost"
  nmc.note rounding "features": "sums from 'input' pass 8-bit ADCs that span the largest sums"
  nmc.note rounding "classes": "sums from 'features' pass 8-bit ADCs that span the largest sums"
  nmc.note rounding "classes": "sums from 'classes' pass 8-bit ADCs that span the largest sums"
  nmc.note rounding "classes": "sums from 'input' pass 8-bit ADCs that span the largest sums"
  nmc.note rounding "devices": "analogue: seed 0, time 0, programming_noise 1, read_noise 1, drift 1, wire_ohms 2.5, 0 stuck cells"
  neuron.network @branches dt 0.001 attributes {nmc.summary = {calibrated = false, resources = {arrays = 4 : i64}}} {
    neuron.input @input : counts<1x3x3, -127 to 127>
    neuron.population @features : spikes<2x2x2> = #neuron.lif<reset zero> with(
      decay = 0.9,
      threshold = 1.0)
    neuron.population @classes : spikes<2> = #neuron.lif<reset zero> with(
      bias = 0.05,
      decay = 0.75,
      syn_decay = 0.5,
      threshold = 1.0)
    xbar.synapses @input -> @features conv<array<2x1x2x2xf32> over 1x3x3> on(wire_ohms = 2.5, programming_noise = 1.0, read_noise = 1.0, drift = 1.0) with(
      cells = array<1x128x64xi16>,
      faults = array<1x128x64xi8>,
      pairs = array<1x32xi32>,
      rows = array<1x128xi32>,
      scales = array<1x32xf32>,
      steps = array<1x32xf32>)
    xbar.synapses @features -> @classes conv<array<2x1x2x2xf32> over 2x2x2 stride [2, 2] groups 2> on(first = 1, wire_ohms = 2.5, programming_noise = 1.0, read_noise = 1.0, drift = 1.0) with(
      cells = array<1x128x64xi16>,
      faults = array<1x128x64xi8>,
      pairs = array<1x32xi32>,
      rows = array<1x128xi32>,
      scales = array<1x32xf32>,
      steps = array<1x32xf32>)
    xbar.synapses @classes -> @classes delay 1 dense<2x2xf32> on(first = 2, wire_ohms = 2.5, programming_noise = 1.0, read_noise = 1.0, drift = 1.0) with(
      cells = array<1x128x64xi16>,
      faults = array<1x128x64xi8>,
      pairs = array<1x32xi32>,
      rows = array<1x128xi32>,
      scales = array<1x32xf32>,
      steps = array<1x32xf32>)
    xbar.synapses @input -> @classes delay 2 dense<2x9xf32> on(first = 3, wire_ohms = 2.5, programming_noise = 1.0, read_noise = 1.0, drift = 1.0) with(
      cells = array<1x128x64xi16>,
      faults = array<1x128x64xi8>,
      pairs = array<1x32xi32>,
      rows = array<1x128xi32>,
      scales = array<1x32xf32>,
      steps = array<1x32xf32>)
    neuron.output "output" = @classes : <2>
  }
}
