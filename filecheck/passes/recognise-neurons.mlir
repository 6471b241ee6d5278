// RUN: nmc-opt %s --recognise-neurons | filecheck %s

// A LIF neuron as a step of Euler's method. Its definition goes with its last use.
// CHECK-NOT: @euler
neuron.model @euler states(u) parameters(tau, level) {
^bb0(%x: f32, %u: f32, %tau: f32, %level: f32):
  %gap = arith.subf %x, %u : f32
  %move = arith.divf %gap, %tau : f32
  %moved = arith.addf %u, %move : f32
  %spike = arith.cmpf olt, %level, %moved : f32
  %less = arith.subf %moved, %level : f32
  %next = arith.select %spike, %less, %moved : f32
  neuron.yield %spike, %next : i1, f32
}

// CHECK: neuron.model @square
neuron.model @square {
^bb0(%x: f32):
  %y = arith.mulf %x, %x : f32
  neuron.yield %y : f32
}

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<1>
  // CHECK:      @a : spikes<1> = #neuron.lif<reset subtract> with(
  // CHECK-NEXT:   decay = 0.75,
  // CHECK-NEXT:   gain = 0.25,
  // CHECK-NEXT:   threshold = 2.0)
  neuron.population @a : spikes<1> = @euler with(tau = 4.0, level = 2.0)
  // CHECK-NEXT: @b : real<1> = @square
  neuron.population @b : real<1> = @square
  // CHECK-NEXT: neuron.probe "a:u" = @a voltage
  neuron.probe "a:u" = @a u
}
