// RUN: nmc-opt %s --split-input-file --verify-diagnostics

neuron.network @net dt 1.0 {
  // expected-error @+1 {{expected the model if, lif or cuba_lif, found izh}}
  asic.chip model izh reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
}

// -----

neuron.network @net dt 1.0 {
  // expected-error @+1 {{expected lanes to be a power of 2 to 64, found 3}}
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 3 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
}

// -----

neuron.network @net dt 1.0 {
  // expected-error @+1 {{expected 'weight_bits' in 2..16, found 17}}
  asic.chip model lif reset zero floor 0 weight_bits 17 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
}

// -----

neuron.network @net dt 1.0 {
  // expected-error @+1 {{expected the bits of 'state' in 8..30, found 31}}
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 31
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
}

// -----

neuron.network @net dt 1.0 {
  // expected-error @+1 {{expected reset zero, subtract or both, found none}}
  asic.chip model lif reset none floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
}

// -----

// expected-error @+1 {{expected one asic.chip in the network, found 0}}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected #asic.neuron, #asic.gate, #asic.relay or a model in fixed point}}
  asic.neurons @n : spikes<1> = #neuron.always_on
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'threshold' in -512..511, found 512}}
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 512, decay = 0)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected 'decay' in 0..64, found 65}}
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 65)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  // expected-error @+1 {{expected the parameter 'subtract' with reset both only}}
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 0, subtract = 1)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  // expected-error @+1 {{found #asic.neuron<reset subtract,}}
  asic.neurons @n : spikes<1> = #asic.neuron<reset subtract, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  // expected-error @+1 {{found #asic.relay<sum 12, payload 2>}}
  asic.neurons @n : counts<1, -2 to 1> = #asic.relay<sum 12, payload 2>
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  // expected-error @+1 {{the chip stores ['decay', 'threshold'], found ['decay', 'syn_decay', 'threshold']}}
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 0, syn_decay = 1)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  // expected-error @+1 {{expected the values of an input in 0..1, found 3}}
  neuron.input @x : counts<2, 0 to 3>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  // expected-error @+1 {{expected spikes or counts, found real<2>}}
  neuron.input @x : real<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  // expected-error @+1 {{expected integer weights, found float32}}
  asic.synapses @x -> @n delay 1 dense<1x2xf32: [1, 2]>
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  // expected-error @+1 {{expected weights in -8..7, found 8}}
  asic.synapses @x -> @n delay 1 dense<1x2xi8: [1, 8]>
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  // expected-error @+1 {{expected a shift in 0..30, found -1}}
  asic.synapses @x -> @n delay 1 exponent -1 dense<1x2xi8: [1, 2]>
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  // expected-error @+1 {{expected a delay in 1..3, found 0}}
  asic.synapses @x -> @n dense<1x2xi8: [1, 2]>
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  // expected-error @+1 {{expected a delay in 1..3, found 4}}
  asic.synapses @x -> @n delay 4 dense<1x2xi8: [1, 2]>
}

// -----

// expected-error @+1 {{expected each neuron in exactly one core}}
neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<2> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  core.core "standard" { core.tile @n spans<1x2xi32: [0, 1]> }
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<3> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  // expected-error @+1 {{needs 3 neurons, but the limit is 2}}
  core.core "standard" { core.tile @n spans<1x2xi32: [0, 3]> }
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  asic.synapses @x -> @n delay 1 dense<1x2xi8: [1, 2]>
  asic.synapses @n -> @n delay 1 dense<1x1xi8: [1]>
  // expected-error @+1 {{needs 3 axons, but the limit is 2}}
  core.core "standard" { core.tile @n spans<1x2xi32: [0, 1]> }
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<1> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  asic.synapses @x -> @n delay 1 dense<1x2xi8: [1, 2]>
  asic.synapses @x -> @n delay 2 dense<1x2xi8: [1, 2]>
  // expected-error @+1 {{needs 4 words, but the limit is 2}}
  core.core "standard" { core.tile @n spans<1x2xi32: [0, 1]> }
}

// -----

neuron.network @net dt 1.0 {
  asic.chip model lif reset zero floor 0 weight_bits 4 sum_bits 12 state_bits 10
    decay_bits 6 payload_bits 0 delay 3 lanes 2 neurons 2 axons 2 words 2 routes 1
  neuron.input @x : spikes<2>
  asic.neurons @n : spikes<2> = #asic.neuron<reset zero, sum 12, state 10, decay 6> with(threshold = 5, decay = 32)
  asic.synapses @n -> @n delay 1 dense<2x2xi8: [1, 1, 1, 1]>
  // expected-error @+1 {{needs 2 routes, but the limit is 1}}
  core.core "standard" { core.tile @n spans<1x2xi32: [0, 2]> }
}
