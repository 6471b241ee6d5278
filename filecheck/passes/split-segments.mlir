// RUN: nmc-opt %s --split-segments=max_chips=1 | filecheck %s
// RUN: nmc-opt %s --split-segments=max_chips=2 | filecheck %s --check-prefix=FITS

nmc.target {name = "tiny", family = "loihi", capabilities = {max_neurons_per_core = 2},
            mesh = {width = 1, height = 1, cores_per_tile = 1}}

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<1>
  neuron.population @a : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.population @b : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.population @c : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.projection @x -> @a bits 8 dense<1x1xi8: [2]>
  neuron.projection @a -> @b bits 8 dense<1x1xi8: [2]>
  neuron.projection @b -> @c bits 8 dense<1x1xi8: [2]>
  neuron.projection @c -> @b delay 2 bits 8 dense<1x1xi8: [2]>
  neuron.output "y" = @c : <1>
}

// The loop of @b and @c stays whole.
// CHECK:      %[[A:.*]] = device.launch {{.*}}needs 2 chips, but the limit is 1
// CHECK:        neuron.output "@a" = @a
// CHECK:      device.launch %[[A]] on "chip"
// CHECK-NEXT:   neuron.network @stage1
// CHECK-NEXT:   neuron.input @a
// CHECK-NEXT:   neuron.population @b
// CHECK:        neuron.population @c
// CHECK-NOT:  neuron.network

// FITS: neuron.network @net
