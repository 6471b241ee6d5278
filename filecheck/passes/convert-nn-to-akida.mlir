// RUN: nmc-opt %s --convert-nn-to-akida=act_bits=2 --convert-nn-to-akida | filecheck %s

nmc.calibration {input = #nmc.array<2x1x2xf32: [0.0, 1.5, 1.0, 0.0]>}
func.func @model(%x: tensor<1x2xf32>) -> tensor<1x1xf32> {
  %w = nn.constant array<2x2xf32: [[0.7, -0.3], [0.2, 1.4]]>
  %v = nn.constant array<1x2xf32: [[0.5, -0.5]]>
  %sum = nn.linear %x, %w : tensor<1x2xf32>
  %hidden = nn.relu %sum : tensor<1x2xf32>
  %last = nn.linear %hidden, %v : tensor<1x1xf32>
  %y = nn.tanh %last : tensor<1x1xf32>
  func.return %y : tensor<1x1xf32>
}

// CHECK:      nmc.note rounding "dense1": "weights rounded to 4 bits, {{.*}} on inputs of 4 bits"
// CHECK:      nmc.note rounding "dense2": "weights rounded to 4 bits, {{.*}} on inputs of 2 bits"
// CHECK:      nn.round
// CHECK:      device.launch
// CHECK:      neuron.input @codes : counts<2x1x1, 0 to 15>
// CHECK-NEXT: akida.weights @codes -> @dense1 bits 4 dense<2x2xi8: {{..}}7, -3], [1, 7]]>
// CHECK-NEXT: akida.layer @dense1 : counts<2x1x1, 0 to 3> = #akida.activation<2>
// CHECK:      akida.weights @dense1 -> @dense2 bits 4 dense<1x2xi8: {{..}}7, -7]]>
// CHECK-NEXT: akida.layer @dense2 : {{.*}} = #akida.potential
// CHECK-NOT:  nn.linear
// CHECK:      nn.tanh
