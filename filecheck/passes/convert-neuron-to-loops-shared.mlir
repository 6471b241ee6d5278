// RUN: nmc-opt %s --convert-neuron-to-loops=lanes=4,inline=0 | nmc-opt | filecheck %s

// @a and @b differ only in numbers, so one kernel serves both and takes those numbers.
// CHECK-LABEL: func.func @chain(
// CHECK-SAME:    %state: memref<{{[0-9]+}}xi8>, %scratch: memref<{{[0-9]+}}xi8>)
// CHECK:         func.call @chain.0.x(
// CHECK:         func.call @chain.1.a(
// CHECK:         func.call @chain.2.c(
// CHECK-LABEL: func.func @chain.1.a(
// CHECK-SAME:    : f32,
// CHECK-SAME:    %a_voltage: memref<3xf32>
// CHECK-SAME:    attributes {nmc.kernel}
// CHECK-NOT:   @chain.{{.*}}.b
neuron.network @chain dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @a : spikes<2> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.population @b : spikes<3> = #neuron.lif<reset zero> with(threshold = 2.0)
  neuron.population @c : real<1> = #neuron.sum
  neuron.projection @x -> @a dense<2x2xf32: [1, 2, 3, 4]>
  neuron.projection @a -> @b dense<3x2xf32: [1, 2, 3, 4, 5, 6]>
  neuron.projection @b -> @c dense<1x3xf32: [1, 2, 3]>
  neuron.output "y" = @c : <1>
}
