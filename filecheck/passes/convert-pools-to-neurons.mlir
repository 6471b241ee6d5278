// RUN: nmc-opt %s --convert-pools-to-neurons=lif=true | nmc-opt - | filecheck %s --check-prefixes CHECK,LIF
// RUN: nmc-opt %s --convert-pools-to-neurons | nmc-opt - | filecheck %s --check-prefixes OWN,CHECK

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @currents : real<2> = #neuron.sum with(bias = 0.5)
  neuron.max_pool @greatest : real<1x1> = @currents over <1x2> size [1, 2]
  neuron.population @a : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.max_pool @any : spikes<1x1> = @x over <1x2> size [1, 2]
  neuron.projection @x -> @currents dense<2x2xf32: [1, 2, 3, 4]>
  neuron.projection @greatest -> @a sparse<1x1 values array<1xf32: [1]> sources array<1xi32: [0]> starts array<2xi32: [0, 1]>>
  neuron.output "y" = @a : <1>
  neuron.output "z" = @any : <1>
}

// OWN:        neuron.model @a_pooled inputs(rest, tap1, tap2)
// OWN:          arith.maximumf
// CHECK:      neuron.population @currents : real<2> = #neuron.sum{{$}}
// LIF-NEXT:   @a : spikes<1> = #neuron.pooled_lif<reset zero, taps 2>
// OWN-NEXT:   @a : spikes<1> = @a_pooled
// CHECK:      @any : spikes<1x1> = #neuron.lif<reset zero> with(
// CHECK-NEXT:   decay = 0.0,
// CHECK-NEXT:   threshold = 0.5)
// CHECK:      @clock -> @a dense<1x1xf32: {{.}}[0.5]]>
// CHECK-NEXT: @currents -> @a receptor 1
// CHECK-NEXT: @currents -> @a receptor 2
