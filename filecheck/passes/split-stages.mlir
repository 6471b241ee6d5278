// RUN: nmc-opt %s --target loihi1 --split-stages --split-stages | filecheck %s

neuron.network @net dt 1.0 {
  neuron.input @x : real<1>
  neuron.population @clock : spikes<1> = #neuron.always_on
  neuron.population @lif : spikes<1> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.population @li : real<1> = #neuron.integrator
  neuron.projection @x -> @lif dense<1x1xf32: [1]>
  neuron.projection @clock -> @lif dense<1x1xf32: [1]>
  neuron.projection @clock -> @li dense<1x1xf32: [1]>
  neuron.projection @lif -> @li delay 2 dense<1x1xf32: [1]>
  neuron.output "y" = @li : <1>
}

// CHECK:      func.func @net(%[[X:.*]]: tensor<1xf32> {nmc.name = "x"}) {{.*}}nmc.step_states = 0
// CHECK-NEXT:   %[[LIF:.*]] = device.launch %[[X]] on "chip"
// CHECK-NEXT:     neuron.network @stage0 dt 1.0 {
// CHECK:            neuron.population @clock
// CHECK:            neuron.output "@lif" = @lif : <1>
// CHECK:        %[[Y:.*]] = device.launch %[[LIF]] on "host" attributes {reason = "'li' gives real numbers
// CHECK-NEXT:     neuron.network @stage1 dt 1.0 {
// CHECK-NEXT:       neuron.population @clock
// CHECK-NEXT:       neuron.input @lif : spikes<1>
// CHECK:            neuron.projection @lif -> @li delay 2
// CHECK-NEXT:       neuron.output "y" = @li : <1>
// CHECK:        func.return %[[Y]]
