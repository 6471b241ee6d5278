// RUN: nmc-opt %s --split-input-file --verify-diagnostics

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'du' in 0..4095, found 4096}}
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 4096, dv = 0, vth = 1)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'dv' in 0..4095, found -1}}
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = -1, vth = 1)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'vth' in 0..131071, found 131072}}
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 131072)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'bias_mant' in -4096..4095, found 4096}}
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1, bias_mant = 4096)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'bias_exp' in 0..7, found 8}}
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1, bias_exp = 8)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'vth' in i32, found float32}}
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1.5)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{needs the parameter 'vth'}}
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected a model of integers, found #neuron.sum}}
  loihi.compartments @n : real<1> = #neuron.sum
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected a delay in 1..63, found 0}}
  loihi.synapses @x -> @n bits 8 dense<1x2xi16: [2, 2]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected a delay in 1..63, found 64}}
  loihi.synapses @x -> @n delay 64 bits 8 dense<1x2xi16: [2, 2]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected 'bits' in 1..8, found 9}}
  loihi.synapses @x -> @n delay 1 bits 9 dense<1x2xi16: [2, 2]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected 'bits' in 1..8, found none}}
  loihi.synapses @x -> @n delay 1 dense<1x2xi16: [2, 2]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected an exponent in -8..7, found 8}}
  loihi.synapses @x -> @n delay 1 bits 8 exponent 8 dense<1x2xi16: [2, 2]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected integer mantissas, found float32}}
  loihi.synapses @x -> @n delay 1 bits 8 dense<1x2xf32: [2, 2]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected mixed-sign mantissas in -256..254, found 255}}
  loihi.synapses @x -> @n delay 1 bits 8 dense<1x2xi16: [-2, 255]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected single-sign mantissas in -255..255, found -256}}
  loihi.synapses @x -> @n delay 1 bits 8 dense<1x2xi16: [-256, 0]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected mixed-sign mantissas of 8 bits to be multiples of 2, found -3}}
  loihi.synapses @x -> @n delay 1 bits 8 dense<1x2xi16: [2, -3]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  loihi.compartments @n : spikes<1> = #loihi.cuba with(du = 0, dv = 0, vth = 1)
  // expected-error @+1 {{expected single-sign mantissas of 4 bits to be multiples of 16, found 8}}
  loihi.synapses @x -> @n delay 1 bits 4 dense<1x2xi16: [16, 8]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'theta_0' in 1..4095, found 4096}}
  loihi.compartments @n : spikes<1> = #loihi.atrlif with(du = 0, dv = 9, theta_0 = 4096, v_init = 0)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected one 'vth' for all neurons of #loihi.sigma_delta}}
  loihi.compartments @n : counts<2, -8388608 to 8388607> = #loihi.sigma_delta with(vth = array<2xi32: [1, 2]>)
}

// -----

neuron.network @net dt 1.0 {
  // expected-error @+1 {{expected a unit above 0 on counts, found 0.5 on real<2>}}
  neuron.input @x : real<2> unit 0.5
}
