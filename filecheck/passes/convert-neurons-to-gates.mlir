// RUN: nmc-opt %s --convert-neurons-to-gates=graded-bits=24 | nmc-opt - | filecheck %s

neuron.model @product inputs(a, b) {
^step(%a: f32, %b: f32):
  %y = arith.mulf %a, %b : f32
  neuron.yield %y : f32
}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.input @counts : counts<1, 0 to 5>
  neuron.population @both : real<1> = @product
  neuron.population @gated : real<1> = @product
  neuron.projection @x -> @both dense<1x2xf32: [1, 0]>
  neuron.projection @x -> @both receptor 1 dense<1x2xf32: [0, 1]>
  neuron.projection @both -> @gated dense<1x1xf32: [1]>
  neuron.projection @counts -> @gated receptor 1 dense<1x1xf32: [1]>
  neuron.output "y" = @gated : <1>
}

// CHECK:      neuron.model @gated_whole inputs(a, b) graded 4
// CHECK:        arith.muli
// CHECK:      @both : spikes<1> = #neuron.lif<reset zero> with(
// CHECK-NEXT:   decay = 0.0,
// CHECK-NEXT:   threshold = 1.5)
// CHECK-NEXT: @gated : counts<1, -8 to 7> = @gated_whole
// CHECK:      @counts -> @gated receptor 1 bits 8 dense<1x1xi8
