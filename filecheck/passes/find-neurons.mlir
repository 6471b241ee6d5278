// RUN: nmc-opt --find-neurons %s | filecheck %s

// The two weighted signals become one input, and the last spike is
// computed again from the voltage. Only the synapses still read it as a state of the step.
// CHECK:      neuron.model @z_model states(v) {
// CHECK:        arith.cmpf ogt, %v,
// CHECK:        neuron.yield %{{.*}}, %{{.*}} : i1, f32
// CHECK:      ^bb0(%x: tensor<2xf32>, %before: tensor<2xf32>, %[[V:.*]]: tensor<2xf32>):
// CHECK-NOT:    nn.greater
// CHECK:        %[[SUM:.*]] = nn.add %fed, %back
// CHECK-NEXT:   %[[Z:.*]], %[[NEXT:.*]] = ssm.neurons "z" %[[SUM]], %[[V]] = @z_model
// CHECK-NEXT:   ssm.yield %[[Z]], %[[Z]], %[[NEXT]]
func.func @net(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %zs = ssm.recur %xs dt 0.001 -> tensor<?x?x2xf32> {
  ^bb0(%x: tensor<2xf32>, %v: tensor<2xf32>, %before: tensor<2xf32>):
    %w = nn.constant array<2x2xf32: [[0.5, 0.25], [0.0, 1.0]]>
    %0 = nn.constant 0.9
    %1 = nn.constant 1.0
    %fed = nn.linear %x, %w : tensor<2xf32>
    %back = nn.linear %before, %w : tensor<2xf32>
    %kept = nn.mul %v, %0 : tensor<2xf32>
    %some = nn.add %kept, %fed : tensor<2xf32>
    %all = nn.add %some, %back : tensor<2xf32>
    %next = nn.sub %all, %before : tensor<2xf32>
    %z = nn.greater %next, %1 : tensor<2xf32>
    ssm.yield %z, %next, %z
  }
  func.return %zs : tensor<?x?x2xf32>
}
