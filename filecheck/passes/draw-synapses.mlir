// RUN: nmc-opt %s --draw-synapses | filecheck %s

neuron.network @net dt 0.001 {
  neuron.input @x : spikes<4>
  neuron.population @a : spikes<2> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.projection @x -> @a drawn<2x4 indegree 2 seed 1 values 0.5>
  neuron.output "y" = @a : <2>
}
// CHECK: @x -> @a sparse<2x4 values array<4xf32: [0.5, 0.5, 0.5, 0.5]> sources array<4xi32: [1, 3, 1, 3]> starts array<3xi32: [0, 2, 4]>>
