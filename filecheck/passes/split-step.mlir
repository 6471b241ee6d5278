// RUN: nmc-opt %s --split-input-file --target loihi2 --split-step | nmc-opt - --split-input-file --elide-weights | filecheck %s
// RUN: not nmc-opt %s --split-input-file --target loihi2+npu --split-step 2>&1 | filecheck %s --check-prefix REAL

func.func @m(%0: tensor<?x?x2xf32> {nmc.name = "x"}) -> (tensor<?x?x1xf32> {nmc.name = "y"}) {
  %1 = ssm.recur %0 dt 0.001 -> tensor<?x?x1xf32> {
  ^bb0(%2: tensor<2xf32>, %3: tensor<2xf32>, %4: tensor<1xf32>):
    %5 = nn.constant array<2x2xf32: [[1.0, 0.5], [0.25, 1.0]]>
    %6 = nn.linear %2, %5 : tensor<2xf32>
    %7, %8 = ssm.neurons "a" %6, %3 = #neuron.lif<reset zero> with(
      threshold = 1.0)
    %9 = nn.constant array<1x2xf32: [[1.0, -2.0]]>
    %10 = nn.linear %7, %9 : tensor<1xf32>
    %11 = nn.relu %10 : tensor<1xf32>
    %12, %13 = ssm.neurons "y" %11, %4 = #neuron.integrator with(
      decay = 0.5)
    ssm.yield %12, %8, %13
  }
  func.return %1 : tensor<?x?x1xf32>
}
// CHECK: func.func @m({{.*}} attributes {nmc.step_states = 1 : i64}
// CHECK: device.launch
// CHECK: neuron.population @a
// CHECK: neuron.projection @x -> @a
// CHECK: nn.linear
// CHECK-NEXT: nn.relu
// CHECK: [[V:%[0-9]+]] = nn.add {{.*}}reason = "updates 'y', which takes and gives real numbers
// CHECK-NEXT: func.return [[V]], [[V]]
// REAL: error: NEEDS_CALIBRATION: 'a' reads real numbers

// -----

// A delay on the host is a slice of its history.
// CHECK:      func.func @late
// CHECK:      [[LINE:%\w+]] = nn.concat
// CHECK-NEXT: nn.slice [[LINE]] axis 0 start 2 count 1
func.func @late(%xs: tensor<?x?x1xf32>) -> tensor<?x?x1xf32> {
  %ys = ssm.recur %xs dt 0.001 -> tensor<?x?x1xf32> {
  ^step(%x: tensor<1xf32>, %v: tensor<1xf32>, %past: tensor<2x1xf32>):
    %spikes, %next = ssm.neurons "a" %x, %v = #neuron.lif<reset zero> with(threshold = 1.0)
    %real = nn.tanh %spikes : tensor<1xf32>
    %y, %history = ssm.delay %real, %past steps 2
    ssm.yield %y, %next, %history
  }
  func.return %ys : tensor<?x?x1xf32>
}
