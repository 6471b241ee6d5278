// RUN: nmc-opt %s --loihi-match-processes | filecheck %s

neuron.model @coder states(unsent) parameters(least) {
^step(%x: f32, %unsent: f32, %least: f32):
  %zero = arith.constant 0.0 : f32
  %total = arith.addf %unsent, %x : f32
  %size = math.absf %total : f32
  %sends = arith.cmpf oge, %size, %least : f32
  %sent = arith.select %sends, %total, %zero : f32
  %rest = arith.subf %total, %sent : f32
  neuron.yield %sent, %rest : f32, f32
}
neuron.network @net dt 1.0 {
  neuron.input @x : spikes<1>
  neuron.population @alike : real<2> = @coder with(least = 2.0)
  neuron.population @unlike : real<2> = @coder with(least = array<2xf32: [1, 2]>)
  neuron.projection @x -> @alike dense<2x1xf32: [1, -1]>
  neuron.projection @x -> @unlike dense<2x1xf32: [1, -1]>
  neuron.probe "left" = @alike unsent
}

// CHECK:      @alike : counts<2, -8388608 to 8388607> = #loihi.sigma_delta with(
// CHECK-NEXT:   vth = 254)
// CHECK:      @unlike : real<2> = @coder
// CHECK:      @x -> @alike bits 8 dense<2x1xi8: {{.}}[127], [-127]]>
// CHECK:      neuron.probe "left" = @alike residue
