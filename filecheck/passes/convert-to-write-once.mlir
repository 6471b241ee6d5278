// RUN: nmc-opt %s --casm-round-neurons --convert-to-write-once | filecheck %s

neuron.network @net dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @n : spikes<1> = #neuron.lif<reset subtract> with(decay = 0.9, threshold = 7.0)
  neuron.projection @x -> @n bits 8 dense<1x2xi8: [5, -3]>
  neuron.output "y" = @n : <1>
}

// CHECK: func.func private @net()
// CHECK: func.func @nmc.main(
// CHECK: func.call @nmc.step(
// CHECK: func.func @nmc.step(
// The spikes are listed, and a loop over that list carries the sum.
// CHECK: scf.if
// CHECK: scf.for {{.*}} iter_args({{.*}}) -> (i64)
// CHECK: } {casm.range = [-8 : i64, 8 : i64]}
// CHECK: arith.cmpi sgt
