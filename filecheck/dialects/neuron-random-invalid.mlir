// RUN: nmc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expected indegree as a whole number in 0..3, the number of sources}}
builtin.module attributes {rule = #neuron.drawn<2x3 indegree 4 seed 0 values 1>} {}

// -----

// expected-error @+1 {{expected the bounds to keep 1% or more}}
builtin.module attributes {rule = #neuron.drawn<2x3 total 4 seed 0 values normal(0, 1) min 3>} {}

// -----

// expected-error @+1 {{expected most in 1..256, found 0}}
builtin.module attributes {model = #neuron.poisson<most 0, seed 1>} {}

// -----

neuron.network @net dt 0.001 {
  neuron.population @a : spikes<2> = #neuron.lif<reset zero> with(threshold = 1.0)
  // expected-error @below {{expected weights and delays to be drawn by one rule, or neither}}
  neuron.projection @a -> @a delay 1 drawn<2x2 total 3 seed 0 values 1> delays drawn<2x2 total 3 seed 1 whole uniform(0, 4)>
}
