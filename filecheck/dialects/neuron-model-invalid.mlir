// RUN: nmc-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected 2 arguments of f32 (the input, v), found f32}}
neuron.model @m states(v) {
^bb0(%x: f32):
  neuron.yield %x, %x : f32, f32
}

// -----

// expected-error @below {{expected the output and 1 states of f32 to be yielded, found f32}}
neuron.model @m states(v) {
^bb0(%x: f32, %v: f32):
  neuron.yield %x : f32
}

// -----

// expected-error @below {{the name 'v' is taken}}
neuron.model @m states(v) parameters(v) {
^bb0(%x: f32, %v: f32, %w: f32):
  neuron.yield %x, %v : f32, f32
}

// -----

// expected-error @below {{expected max_spikes if, and only if, the output is an i32}}
neuron.model @m max_spikes 2 {
^bb0(%x: f32):
  neuron.yield %x : f32
}

// -----

neuron.model @m {
^bb0(%x: f32):
  // expected-error @below {{a neuron's step cannot use math.ceil}}
  %y = math.ceil %x : f32
  neuron.yield %y : f32
}

// -----

neuron.model @m {
^bb0(%x: f32):
  // expected-error @below {{a step computes in f32, i1 and i32, found f64}}
  %y = arith.constant 1.0 : f64
  neuron.yield %x : f32
}

// -----

neuron.model @m {
^bb0(%x: f32):
  // expected-error @below {{arith.negf uses a value that this step has not yet computed}}
  %y = arith.negf %y : f32
  neuron.yield %y : f32
}

// -----

neuron.model @gain parameters(k) {
^bb0(%x: f32, %k: f32):
  neuron.yield %x : f32
}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{no neuron.model @gian stands before this layer; did you mean 'gain'?}}
  neuron.population @a : real<2> = @gian
}

// -----

neuron.model @gain parameters(k) {
^bb0(%x: f32, %k: f32):
  neuron.yield %x : f32
}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{@gain needs the parameter 'k'}}
  neuron.population @a : real<2> = @gain
}

// -----

neuron.model @gain parameters(k) {
^bb0(%x: f32, %k: f32):
  neuron.yield %x : f32
}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  // expected-error @below {{@gain gives real<2>, found spikes<2>}}
  neuron.population @a : spikes<2> = @gain with(k = 1.0)
}

// -----

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<1>
  neuron.population @a : real<1> = #neuron.sum
  // expected-error @below {{expected a receptor in 0..0, since @a receives input; found 1}}
  neuron.projection @x -> @a receptor 1 dense<1x1xf32: [2.0]>
}
