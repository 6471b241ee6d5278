// RUN: ROUNDTRIP

func.func @f(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %ys = ssm.recur %xs dt 1.0e-5 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %past: tensor<3x2xf32>, %i: tensor<2xf32>, %v: tensor<2xf32>):
    %late, %history = ssm.delay %x, %past steps array<2xi32: [0, 3]>
    %y, %same = ssm.delayed_linear %x, %past weights dense<1x2xf32: [[1, 2]]> delays dense<1x2xi8: [[3, 0]]>
    %z, %current, %voltage = ssm.neurons "a.lif" %late, %i, %v
      = #neuron.lif<reset subtract, max_spikes 4> with(threshold = array<2xf32: [1, 2]>, syn_decay = 0.5)
    ssm.yield %z, %history, %current, %voltage
  }
  func.return %ys : tensor<?x?x2xf32>
}

// CHECK:      %ys = ssm.recur %xs dt 1.0e-05 -> tensor<?x?x2xf32> {
// CHECK-NEXT: (%x: tensor<2xf32>, %past: tensor<3x2xf32>, %i: tensor<2xf32>, %v: tensor<2xf32>):
// CHECK-NEXT:   %late, %history = ssm.delay %x, %past steps array<2xi32: [0, 3]>
// CHECK-NEXT:   ssm.delayed_linear %x, %past weights dense<1x2xf32: {{.}}[1.0, 2.0]]> delays dense<1x2xi8: {{.}}[3, 0]]>
// CHECK-NEXT:   ssm.neurons "a.lif" %late, %i, %v = #neuron.lif<reset subtract, max_spikes 4> with(
// CHECK-NEXT:     syn_decay = 0.5,
// CHECK-NEXT:     threshold = array<2xf32: [1.0, 2.0]>)
// CHECK-NEXT:   ssm.yield %z, %history, %current, %voltage
