// RUN: ROUNDTRIP

neuron.network @net dt 0.001 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> tier 1 = #spinnaker.fixed<reset subtract>
    with(decay = 1073741824, floor = -9, shift = 4, syn_decay = 0, threshold = 32768)
  spinnaker.neurons @b : spikes<1> tier 1 = #spinnaker.saturating<reset zero>
    with(decay = 0, shift = 0, syn_decay = 0, threshold = 5)
  spinnaker.neurons @c : spikes<1> tier 1 = #spinnaker.float<reset zero>
    with(decay = 0.5, scale = 0.25, syn_decay = 0.0, threshold = 1.0)
  spinnaker.neurons @d : spikes<1> tier 1 = #spinnaker.fixed_currents<reset zero>
    with(_wait = 1, decay = 9, drift = 2, inh_decay = 7, refractory = 3, shift = 0, syn_decay = 8, threshold = 5, v_init = 1)
  neuron.population @e : spikes<1> tier 1 = #spinnaker.currents<reset zero>
    with(decay = 0.9, drift = 0.1, inh_decay = 0.7, refractory = 3.0, syn_decay = 0.8, threshold = 1.0, v_init = 0.5)
  spinnaker.rows @x -> @d receptor 1 delay 1 bits 16 dense<1x2xi32: [-1, 0]>
  spinnaker.rows @x -> @a delay 32 bits 16 dense<1x2xi32: [3, -2]> attributes {plasticity =
    #spinnaker.stdp<a_minus = 1, a_plus = 2, decay_minus = 3, decay_plus = 4, exponent = -1, w_max = 9, w_min = -9>}
  spinnaker.rows @x -> @b delay 1 bits 16 dense<1x2xi32: [-65535, -65535]>
  spinnaker.rows @b -> @a delay 1 bits 16 dense<1x1xi32: [3]> attributes {plasticity =
    #spinnaker.r_stdp<a_minus = 1, a_plus = 2, decay_eligibility = 5, decay_minus = 3, decay_plus = 4, exponent = -1, w_max = 9, w_min = -9>}
  spinnaker.keys @x array<1xi64: [256]>
  spinnaker.crossings at [0, 0] capacity 1023 array<1x3xi64: [256, 6, 1]>
  spinnaker.router at [1, 0] capacity 1023 array<1x4xi64: [256, 4294967040, 128, 1]>
}
// CHECK: spinnaker.neurons @a : spikes<1> tier 1 = #spinnaker.fixed<reset subtract> with(
// CHECK: #spinnaker.saturating<reset zero>
// CHECK: #spinnaker.float<reset zero>
// CHECK: #spinnaker.fixed_currents<reset zero>
// CHECK: #spinnaker.currents<reset zero>
// CHECK: spinnaker.rows @x -> @d receptor 1
// CHECK: spinnaker.rows @x -> @a delay 32 bits 16 {{.*}}#spinnaker.stdp<a_minus = 1, a_plus = 2,
// CHECK: #spinnaker.r_stdp<a_minus = 1, a_plus = 2, decay_eligibility = 5,
// CHECK: spinnaker.keys @x array<1xi64: [256]>
// CHECK: spinnaker.crossings at [0, 0] capacity 1023 array<1x3xi64: {{\[\[}}256, 6, 1]]>
// CHECK: spinnaker.router at [1, 0] capacity 1023 array<1x4xi64: {{\[\[}}256, 4294967040, 128, 1]]>
