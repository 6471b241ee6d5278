// A neuron that the library lacks: each spike raises its threshold, which then sinks back.
neuron.model @adaptive states(voltage, excess) parameters(decay, tau, rise) {
^bb0(%x: f32, %voltage: f32, %excess: f32, %decay: f32, %tau: f32, %rise: f32):
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %kept = arith.mulf %voltage, %decay : f32
  %charged = arith.addf %kept, %x : f32
  %threshold = arith.addf %one, %excess : f32
  %spike = arith.cmpf ogt, %charged, %threshold : f32
  %next = arith.select %spike, %zero, %charged : f32
  %rate = arith.divf %one, %tau : f32
  %minus = arith.negf %rate : f32
  %share = math.exp %minus : f32
  %sunk = arith.mulf %excess, %share : f32
  %raised = arith.addf %sunk, %rise : f32
  %adapted = arith.select %spike, %raised, %sunk : f32
  neuron.yield %spike, %next, %adapted : i1, f32, f32
}

neuron.network @net dt 0.001 {
  neuron.input @x : spikes<2>
  neuron.population @hidden : spikes<2> = #neuron.lif<reset zero> with(decay = 0.5, threshold = 1.0)
  neuron.population @tiring : spikes<3> = @adaptive with(
    decay = 0.9, rise = 0.5, tau = array<3xf32: [5.0, 20.0, 80.0]>)
  neuron.projection @x -> @hidden dense<2x2xf32: [1.25, 0, 0.5, 0.75]>
  neuron.projection @hidden -> @tiring dense<3x2xf32: [0.75, 0.5, 0.5, 0.75, 1.25, 0.25]>
  neuron.output "y" = @tiring : <3>
}
