// RUN: ROUNDTRIP

// CHECK: neuron.network @net dt 0.0001 {
neuron.network @net dt 0.0001 {
  neuron.population @noise : counts<2, 0 to 9> = #neuron.poisson<most 9, seed 3> with(index = array<2xf32: [0, 1]>, mean = 0.5)
  // CHECK-NEXT: @noise : counts<2, 0 to 9> = #neuron.poisson<most 9, seed 3> with(
  neuron.population @a : spikes<900> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.projection @noise -> @a drawn<900x2 probability 0.5 seed 1 values 0.25>
  // CHECK: @noise -> @a drawn<900x2 probability 0.5 seed 1 values 0.25>
  neuron.projection @a -> @a delay 2 drawn<900x900 indegree 80 seed 2 values uniform(-1, 0)>
  // CHECK-NEXT: @a -> @a delay 2 drawn<900x900 indegree 80 seed 2 values uniform(-1.0, 0.0)>
  neuron.projection @a -> @a delay 1 drawn<900x900 total 5000 seed 3 values normal(1, 0.1) min 0 max 2> delays drawn<900x900 total 5000 seed 3 whole normal(14, 7.5) min -0.5>
  // CHECK-NEXT: drawn<900x900 total 5000 seed 3 values normal(1.0, 0.1) min 0.0 max 2.0> delays drawn<900x900 total 5000 seed 3 whole normal(14.0, 7.5) min -0.5>
  neuron.output "y" = @a : <900>
}
