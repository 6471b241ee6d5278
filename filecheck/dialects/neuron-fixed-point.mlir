// RUN: ROUNDTRIP

// CHECK:      neuron.model @smooth states(v) parameters(decay) graded 12 {
// CHECK:        %sum = neuron.wrap %x bits 16
// CHECK-NEXT:   %kept = neuron.product %v, %decay shift 12
// CHECK:        %next = neuron.clip %total within -1024 to 1023
// CHECK-NEXT:   %bent = neuron.table %next [
// CHECK-NEXT:     [-1024, 10, -512, 0, 512],
// CHECK:        %sent = neuron.round %bent shift 2
neuron.model @smooth states(v) parameters(decay) graded 12 {
^bb0(%x: i32, %v: i32, %decay: i32):
  %sum = neuron.wrap %x bits 16
  %kept = neuron.product %v, %decay shift 12
  %total = arith.addi %kept, %sum : i32
  %next = neuron.clip %total within -1024 to 1023
  %bent = neuron.table %next [[-1024, 10, -512, 0, 512], [0, 10, 0, 1024, -512]]
  %sent = neuron.round %bent shift 2
  neuron.yield %sent, %next : i32, i32
}

// CHECK: neuron.population @a : counts<1, -2048 to 2047> tier 1 = @smooth with(
neuron.network @net dt 0.001 {
  neuron.input @x : spikes<1>
  neuron.population @a : counts<1, -2048 to 2047> tier 1 = @smooth with(_wait = 1, decay = 4000)
  neuron.projection @x -> @a delay 1 dense<1x1xi8: [5]>
  neuron.output "y" = @a : <1>
}
