// RUN: nmc-opt %s --quantise-neurons | filecheck %s

// CHECK: nmc.note rounding "a": "@gated in fixed point, with states of up to 24 bits and ranges from random input; tables of {{[0-9]+}} rows"

// The counter is whole and bounded, so it needs no fraction and no clip. The sigmoid is one table.
// CHECK-NOT:  neuron.model @gated
// CHECK:      neuron.model @a_fixed states(v, wait) parameters(decay) {
// CHECK-NEXT: ^bb0(%sum: i32, %v_q{{[0-9]+}}: i32, %wait_q0: i32, %decay_q{{[0-9]+}}: i32):
// CHECK-NEXT:   neuron.wrap %sum bits 4
// CHECK:        neuron.product
// CHECK:        neuron.table
// CHECK-NOT:    neuron.table
// CHECK:        neuron.yield %{{.*}} : i1, i32, i32
neuron.model @gated states(v, wait) parameters(decay) {
^bb0(%x: f32, %v: f32, %wait: f32, %decay: f32):
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %three = arith.constant 3.0 : f32
  %kept = arith.mulf %v, %decay : f32
  %charged = arith.addf %kept, %x : f32
  %minus = arith.negf %charged : f32
  %power = math.exp %minus : f32
  %below = arith.addf %one, %power : f32
  %gate = arith.divf %one, %below : f32
  %waits = arith.cmpf ogt, %wait, %zero : f32
  %raised = arith.addf %charged, %gate : f32
  %now = arith.select %waits, %zero, %raised : f32
  %spike = arith.cmpf ogt, %now, %three : f32
  %less = arith.subf %wait, %one : f32
  %left = arith.maximumf %less, %zero : f32
  %next = arith.select %spike, %three, %left : f32
  neuron.yield %spike, %now, %next : i1, f32, f32
}

// Weights that a power of two makes whole are not rounded. A linear layer is left for `quantise`.
// CHECK:      neuron.population @a : spikes<2> = @a_fixed with(
// CHECK:      v_unit =
// CHECK:      neuron.population @b : spikes<1> = #neuron.lif
// CHECK:      neuron.projection @x -> @a bits 8 dense<2x2xi8: {{.*}}[5, 0], [-2, 3]
// CHECK:      neuron.projection @a -> @b dense<1x2xf32:
neuron.network @net dt 0.001 {
  neuron.input @x : spikes<2>
  neuron.population @a : spikes<2> = @gated with(decay = array<2xf32: [0.9, 0.999]>)
  neuron.population @b : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.projection @x -> @a dense<2x2xf32: [1.25, 0, -0.5, 0.75]>
  neuron.projection @a -> @b dense<1x2xf32: [0.3, 0.4]>
  neuron.output "y" = @b : <1>
}
