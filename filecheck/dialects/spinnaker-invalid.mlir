// RUN: nmc-opt %s --split-input-file --verify-diagnostics

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected #spinnaker.fixed, .fixed_currents, .saturating, .float or a model in fixed point}}
  spinnaker.neurons @a : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'shift' in 0..15, found 16}}
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 16, syn_decay = 0, threshold = 1)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'decay' in 0..1073741824, found -1}}
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = -1, shift = 0, syn_decay = 0, threshold = 1)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  // expected-error @+1 {{expected a delay in 1..32, found 33}}
  spinnaker.rows @x -> @a delay 33 bits 16 dense<1x2xi32: [1, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  // expected-error @+1 {{expected integer weights, bits 16 and no exponent}}
  spinnaker.rows @x -> @a delay 1 bits 16 exponent 1 dense<1x2xi32: [1, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  // expected-error @+1 {{expected weights in -65535..65535, found 65536}}
  spinnaker.rows @x -> @a delay 1 bits 16 dense<1x2xi32: [65536, 0]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  // expected-error @+1 {{expected weights of one sign, found -1 and 1}}
  spinnaker.rows @x -> @a delay 1 bits 16 dense<1x2xi32: [1, -1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  // expected-error @+1 {{rows share no kernel}}
  spinnaker.rows @x -> @a delay 1 bits 16 conv<array<1x2x1x1xi32: [1, 1]> over 2x1x1>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : counts<2, 0 to 3>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  // expected-error @+1 {{a packet carries one spike, but @x gives counts}}
  spinnaker.rows @x -> @a delay 1 bits 16 dense<1x2xi32: [1, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{a ring buffer of @a can receive 65536, but holds 65535}}
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  spinnaker.rows @x -> @a delay 1 bits 16 dense<1x2xi32: [-65535, -1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<257> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  // expected-error @+1 {{expected one tile of at most 256 neurons}}
  core.core "standard" { core.tile @a spans<1x2xi32: [0, 257]> }
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected multiples of 256, found 3}}
  spinnaker.keys @x array<1xi64: [3]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected keys in 0..4294967295}}
  spinnaker.keys @x array<1xi64: [4294967296]>
}

// -----

// expected-error @+1 {{two senders have the key 0}}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  spinnaker.keys @x array<1xi64: [0]>
  spinnaker.keys @a array<1xi64: [0]>
}

// -----

// expected-error @+1 {{two tables are for the chip}}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  spinnaker.neurons @a : spikes<1> = #spinnaker.fixed<reset zero> with(decay = 0, shift = 0, syn_decay = 0, threshold = 1)
  spinnaker.router at [0, 0] capacity 1 array<1x3xi64: [0, 0, 1]>
  spinnaker.router at [0, 0] capacity 1 array<1x3xi64: [0, 0, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected a chip at [x, y]}}
  spinnaker.router at [0] capacity 1 array<1x3xi64: [0, 0, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected rows of 3 or more i64}}
  spinnaker.router at [0, 0] capacity 1 array<1x2xi64: [0, 0]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{the router holds 1 entries, found 2}}
  spinnaker.router at [0, 0] capacity 1 array<2x3xi64: [0, 1, 1, 1, 1, 2]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{the key 0x3 has bits outside its mask 0x2}}
  spinnaker.router at [0, 0] capacity 1 array<1x3xi64: [3, 2, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected headings in 0..6, found 7}}
  spinnaker.crossings at [0, 0] capacity 1 array<1x3xi64: [0, 7, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected rising keys}}
  spinnaker.crossings at [0, 0] capacity 1 array<2x3xi64: [256, 6, 1, 0, 6, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<1>
  spinnaker.neurons @a : spikes<1> tier 1 = #spinnaker.fixed_currents<reset zero>
    with(decay = 9, drift = 2, inh_decay = 7, refractory = 3, shift = 0, syn_decay = 8, threshold = 5, v_init = 1)
  // expected-error @+1 {{of 0 or less into receptor 1}}
  spinnaker.rows @x -> @a receptor 1 delay 1 bits 16 dense<1x1xi32: [1]>
}
