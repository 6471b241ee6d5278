// RUN: nmc-opt %s --split-input-file --verify-diagnostics

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{expected a 32-bit range with 0 and 1}}
  neuron.input @y : counts<2, 1 to 3>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{expected a first axis of 3 copies}}
  neuron.input @y : spikes<2x3> copies 3
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{gives real<2>, found spikes<2>}}
  neuron.population @a : spikes<2> = #neuron.sum
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{did you mean 'decay'?}}
  neuron.population @a : spikes<2> = #neuron.lif<reset zero> with(threshold = 1.0, decai = 0.5)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{one value or a list of 2}}
  neuron.population @a : spikes<2> = #neuron.lif<reset zero> with(threshold = array<3xf32: [1, 2, 3]>)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{a name appears twice}}
  neuron.population @a : spikes<2> = #neuron.lif<reset zero> with(threshold = 1.0, threshold = 2.0)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{expected reset zero, subtract, none}}
  neuron.population @a : spikes<2> = #neuron.lif<reset half> with(threshold = 1.0)
}

// -----

neuron.network @net dt 1.0 {
  // expected-error @below {{reset hold has no 'floor'}}
  neuron.population @a : spikes<2> = #neuron.lif<reset hold> with(threshold = 1.0, floor = 0.0)
}

// -----

neuron.network @net dt 1.0 {
  // expected-error @below {{reset late_subtract fires once a step}}
  neuron.population @a : counts<2, 0 to 2> = #neuron.lif<reset late_subtract, max_spikes 2> with(threshold = 1.0)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{a subtractive reset has no 'v_reset'}}
  neuron.population @a : spikes<2> = #neuron.lif<reset subtract> with(threshold = 1.0, v_reset = 0.5)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{@b is not defined}}
  neuron.projection @x -> @b dense<2x2xf32: [1, 0, 0, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{expected a population as the target}}
  neuron.projection @a -> @x dense<2x2xf32: [1, 0, 0, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{expected 2x2 weights from @x to @a, found 2x1}}
  neuron.projection @x -> @a dense<2x1xf32: [1, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{expected a delay in 0..}}
  neuron.projection @x -> @a delay -1 dense<2x2xf32: [1, 0, 0, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{only on integer weights}}
  neuron.projection @x -> @a bits 8 dense<2x2xf32: [1, 0, 0, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{in rising order}}
  neuron.projection @x -> @a sparse<2x2 values array<2xf32: [1, 1]> sources array<2xi32: [1, 0]> starts array<3xi32: [0, 2, 2]>>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{expected sources in 0..1}}
  neuron.projection @x -> @a sparse<2x2 values array<1xf32: [1]> sources array<1xi32: [2]> starts array<3xi32: [0, 1, 1]>>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{the loop a -> a has no delay}}
  neuron.population @a : real<2> = #neuron.sum
  neuron.projection @a -> @a dense<2x2xf32: [1, 0, 0, 1]>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{@x has 2 elements, found shape 3}}
  neuron.output "y" = @x : <3>
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.output "y" = @x : <2>
  // expected-error @below {{a second result is called 'y'}}
  neuron.probe "y" = @x output
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : real<2> = #neuron.sum
  // expected-error @below {{@a has no variable 'voltage'}}
  neuron.probe "v" = @a voltage
}

// -----

// expected-error @+1 {{a name appears twice in 'neuron.stdp'}}
builtin.module attributes {rule = #neuron.stdp<a_plus = 0.1, a_plus = 0.2>} {}

// -----

neuron.network @net dt 0.001 {
  neuron.input @x : spikes<2>
  neuron.population @h : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  // expected-error @below {{expected 1x2 delays, like the weights, found 2x1}}
  neuron.projection @x -> @h dense<1x2xf32: [[1, 2]]> delays dense<2x1xi8: [[0], [4]]>
}
