// RUN: nmc-opt %s --target spinnaker --spinnaker-match-currents | filecheck %s

neuron.model @two inputs(slow, fast) states(v, a, b) {
^bb0(%slow: f32, %fast: f32, %v: f32, %a: f32, %b: f32):
  %zero = arith.constant 0.0 : f32
  %quarter = arith.constant 0.25 : f32
  %half = arith.constant 0.5 : f32
  %a1 = arith.mulf %a, %half : f32
  %a2 = arith.addf %a1, %slow : f32
  %b1 = arith.mulf %b, %quarter : f32
  %b2 = arith.addf %b1, %fast : f32
  %v1 = arith.addf %v, %a2 : f32
  %v2 = arith.addf %v1, %b2 : f32
  %v3 = arith.mulf %v2, %half : f32
  %spike = arith.cmpf ogt, %v3, %quarter : f32
  %v4 = arith.select %spike, %zero, %v3 : f32
  neuron.yield %spike, %v4, %a2, %b2 : i1, f32, f32, f32
}
neuron.network @net dt 0.001 {
  neuron.input @x : spikes<1>
  neuron.population @a : spikes<1> = @two
  neuron.population @mixed : spikes<2> = @two
  neuron.projection @x -> @a dense<1x1xf32: [-4]>
  neuron.projection @x -> @a receptor 1 dense<1x1xf32: [6]>
  neuron.projection @x -> @mixed dense<2x1xf32: [1, -1]>
  neuron.output "y" = @a : <1>
}
// CHECK: @a : spikes<1> = #spinnaker.currents<reset zero> with(
// CHECK: inh_decay = 0.5
// CHECK: syn_decay = 0.25
// CHECK: @mixed : spikes<2> = @two {{.*}}needs weights of 0 or more into one
// CHECK: @x -> @a receptor 1 dense<1x1xf32: {{\[\[}}-2.0]]>
// CHECK: @x -> @a dense<1x1xf32: {{\[\[}}3.0]]>
