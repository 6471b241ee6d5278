// RUN: not nmc-opt %s --target loihi2+npu --split-stages --check-places 2>&1 | filecheck %s
// RUN: nmc-opt %s --target loihi2+npu --split-stages --check-places=host | filecheck %s --check-prefix HOST

neuron.network @net dt 0.001 {
  neuron.input @x : spikes<1>
  neuron.population @h : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.population @v : real<1> = #neuron.integrator with(decay = 0.5)
  neuron.projection @x -> @h dense<1x1xf32: [2]>
  neuron.projection @h -> @v dense<1x1xf32: [1]>
  neuron.output "y" = @v : <1>
}
// CHECK: error: UNSUPPORTED_OP: neither the chip nor the NPU takes this stage: 'v' gives real numbers
// HOST: on "host"
