// RUN: nmc-opt %s --split-input-file | filecheck %s
// The ops that format 1 had for stages are read as launches.

neuron.stages @model {
  neuron.input @x : real<2x2>
  neuron.buffer @pool : real<2x1>
  neuron.network @stage0 dt 1.0 attributes {host} {
    neuron.input @x : real<2x2>
    neuron.max_pool @pool : real<2x1> = @x over <2x2> size [1, 2]
    neuron.output "@pool" = @pool : <2x1>
  }
  neuron.network @stage1 dt 1.0 attributes {host} {
    neuron.input @pool : real<2x1>
    neuron.softmax @p : real<2> = @pool
    neuron.output "y" = @p : <2>
  }
  neuron.result "y"
}

// CHECK:      func.func @model({{.*}}nmc.step_states = 0
// CHECK-NEXT:   %[[POOL:.*]] = device.launch %{{.*}} on "host" : (tensor<2x2xf32>) -> tensor<2x1xf32> {
// CHECK-NEXT:     neuron.network @stage0 dt 1.0 {
// CHECK:        %[[Y:.*]] = device.launch %[[POOL]] on "host" : (tensor<2x1xf32>) -> tensor<2xf32> {
// CHECK:        func.return %[[Y]]

// -----

func.func @model(%x: tensor<8x2xf32>) -> tensor<8x2xf32> {
  %a = neuron.run %x : tensor<8x2xf32> {
    neuron.network @stage1 dt 0.001 {
      neuron.input @x : spikes<2>
      neuron.output "y" = @x : <2>
    }
  }
  %y = npu.launch %a on {scratchpad_kib = 1} : (tensor<8x2xf32>) -> tensor<8x2xf32> {
    %c0 = arith.constant 0 : index
  }
  func.return %y : tensor<8x2xf32>
}

// CHECK:      %a = device.launch %x on "chip" : (tensor<8x2xf32>) -> tensor<8x2xf32> {
// CHECK-NEXT:   neuron.network @stage1
// CHECK:      %y = device.launch %a on "npu" : (tensor<8x2xf32>) -> tensor<8x2xf32> {
// CHECK-NEXT:   npu.program on {scratchpad_kib = 1 : i64} {
// CHECK-NEXT:     arith.constant 0
