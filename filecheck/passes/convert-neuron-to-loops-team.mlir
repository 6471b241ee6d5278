// RUN: nmc-opt %s --convert-neuron-to-loops=team=true | filecheck %s

neuron.network @net dt 0.001 {
  neuron.population @a : spikes<40000> = #neuron.lif<reset zero> with(bias = 0.1, threshold = 1.0)
  neuron.projection @a -> @a delay 1 drawn<40000x40000 total 9 seed 1 values 0.5>
  neuron.output "y" = @a : <40000>
}
// Each member delivers to its own neurons and updates them. One then lists the spikes.
// CHECK:      loops.team
// CHECK:      arith.addf
// CHECK:      loops.barrier
// CHECK:      loops.nonzero
// CHECK:      loops.barrier
// CHECK-NOT:  loops.barrier
