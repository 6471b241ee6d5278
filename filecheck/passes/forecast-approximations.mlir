// RUN: nmc-opt %s --forecast-approximations | filecheck %s
// RUN: nmc-opt %s --forecast-approximations=several-spikes=true | filecheck %s --check-prefix=KEPT

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @burst : counts<2, 0 to 20> = #neuron.lif<reset zero, max_spikes 20> with(threshold = 1.0, floor = -1.0)
  neuron.projection @x -> @burst dense<2x2xf32: [12, 0, 0, 12]>
  neuron.output "y" = @burst : <2>
}

// CHECK:     nmc.note model "burst": "it loses {{.*}}% of its spikes, and may fall silent: on random spikes {{.*}} not rounding: {{.*}} by firing once a step, {{.*}} by dropping the floor"
// CHECK:     max_spikes 20>
// KEPT-NOT:  nmc.note
// KEPT:      neuron.network
