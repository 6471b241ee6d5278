// RUN: nmc-opt %s --split-input-file --fold-projections | filecheck %s

neuron.network @chain dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @sum : real<1> = #neuron.sum with(bias = 0.5)
  neuron.population @out : real<1> = #neuron.integrator
  neuron.projection @x -> @sum delay 1 dense<1x2xf32: [1, 2]>
  neuron.projection @sum -> @out dense<1x1xf32: [3]>
  neuron.projection @x -> @out delay 1 dense<1x2xf32: [10, 10]>
  neuron.projection @x -> @out delay 2 dense<1x2xf32: [0, 0]>
  neuron.output "y" = @out : <1>
}

// CHECK:      neuron.input @x
// CHECK-NEXT: neuron.population @out : real<1> = #neuron.integrator with(
// CHECK-NEXT:   bias = 1.5)
// CHECK-NEXT: neuron.projection @x -> @out delay 1 dense<1x2xf32: {{.}}[13.0, 16.0]]>
// CHECK-NEXT: neuron.output

// -----

// Pooling, then a convolution, is still a convolution.
neuron.network @pooled dt 1.0 {
  neuron.input @x : spikes<1x4x4>
  neuron.population @pool : real<1x2x2> = #neuron.sum
  neuron.population @out : real<1x2x1> = #neuron.integrator
  neuron.projection @x -> @pool conv<array<1x1x2x2xf32: [1, 1, 1, 1]> over 1x4x4 stride [2, 2]>
  neuron.projection @pool -> @out conv<array<1x1x1x2xf32: [2, 3]> over 1x2x2>
  neuron.output "y" = @out : <2>
}

// CHECK:      neuron.network @pooled
// CHECK-NOT:  @pool
// CHECK:      @x -> @out conv<array<1x1x2x4xf32: {{....}}2.0, 2.0, 3.0, 3.0], [2.0, 2.0, 3.0, 3.0]]]]> over 1x4x4 stride [2, 2]>
