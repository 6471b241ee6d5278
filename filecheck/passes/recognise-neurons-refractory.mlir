// RUN: nmc-opt %s -p 'recognise-neurons{refractory=true}' | nmc-opt | filecheck %s
// RUN: nmc-opt %s --recognise-neurons | filecheck %s --check-prefix WITHOUT

// It counts up from its spike, and starts with its period over.
neuron.model @resting states(v, since = 9.0) parameters(period) {
^bb0(%x: f32, %v: f32, %since: f32, %period: f32):
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %free = arith.cmpf oge, %since, %period : f32
  %heard = arith.select %free, %x, %zero : f32
  %sum = arith.addf %v, %heard : f32
  %spike = arith.cmpf ogt, %sum, %one : f32
  %next = arith.select %spike, %zero, %sum : f32
  %later = arith.addf %since, %one : f32
  %count = arith.select %spike, %zero, %later : f32
  neuron.yield %spike, %next, %count : i1, f32, f32
}

// CHECK:      neuron.population @a : spikes<2> = #neuron.refractory_lif with(
// CHECK-NEXT:   refractory = array<2xf32: [2.0, 5.0]>
// WITHOUT:    neuron.population @a : spikes<2> = @resting
neuron.network @net dt 0.001 {
  neuron.input @x : spikes<2>
  neuron.population @a : spikes<2> = @resting with(period = array<2xf32: [2, 5]>)
  neuron.projection @x -> @a dense<2x2xf32: [1, 0, 0, 1]>
  neuron.output "y" = @a : <2>
}
