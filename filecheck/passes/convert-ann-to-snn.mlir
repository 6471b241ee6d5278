// RUN: nmc-opt %s --target loihi2 --convert-ann-to-snn=approximate=true,steps=16 --convert-ann-to-snn | filecheck %s

nmc.calibration {input = #nmc.array<1x1x4xf32: [0.0, 1.0, 1.0, 0.0]>}
func.func @model(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w = nn.constant array<2x2xf32: [[1.0, -0.5], [0.25, 1.0]]>
  %sum = nn.linear %x, %w : tensor<2x2xf32>
  %hidden = nn.relu %sum : tensor<2x2xf32>
  %y = nn.softmax %hidden : tensor<2x2xf32>
  func.return %y : tensor<2x2xf32>
}

// CHECK:      nmc.note model "model": "has 1 ReLU layer, {{.*}} over 16 steps
// CHECK-NOT:  nn.linear
// CHECK:      nn.round
// CHECK:      %[[SPIKES:.*]] = device.launch %{{.*}} on "chip" : {{.*}} -> tensor<2x16x2xf32> {
// CHECK:        neuron.input @input1 : counts<2, -8 to 16>
// CHECK:        neuron.population @relu1 : spikes<2> = #neuron.lif<reset zero>
// CHECK:        neuron.projection @input1 -> @relu1 bits 8
// CHECK:        neuron.projection @relu1 -> @relu1 delay 1 bits 8
// CHECK:        neuron.output "relu1" = @relu1 : <2>
// CHECK:      nn.reduce_sum %[[SPIKES]] axis 1
// CHECK-NOT:  nn.relu
// CHECK:      nn.softmax
