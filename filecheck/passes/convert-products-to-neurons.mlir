// RUN: nmc-opt %s --target loihi2 --convert-products-to-neurons | filecheck %s

func.func @net(%xs: tensor<?x?x2xf32>) -> tensor<?x?x2xf32> {
  %ys = ssm.recur %xs dt 0.001 -> tensor<?x?x2xf32> {
  ^step(%x: tensor<2xf32>, %u: tensor<2xf32>, %v: tensor<2xf32>):
    %a, %u1 = ssm.neurons "a" %x, %u = #neuron.lif<reset zero> with(threshold = 1.0)
    %b, %v1 = ssm.neurons "b" %a, %v = #neuron.lif<reset zero> with(threshold = 1.0)
    %both = nn.mul %a, %b : tensor<2xf32>
    %real = nn.tanh %both : tensor<2xf32>
    %y = nn.mul %real, %a : tensor<2xf32>
    ssm.yield %y, %u1, %v1
  }
  func.return %ys : tensor<?x?x2xf32>
}

// CHECK:      neuron.model @product inputs(a, b)
// CHECK:        arith.mulf
// CHECK:      ssm.neurons "product1" %a, %b = @product
// CHECK-NEXT: nn.tanh
// CHECK-NEXT: nn.mul
