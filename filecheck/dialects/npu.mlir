// RUN: ROUNDTRIP

func.func @f(%x: tensor<2x2xf32>) -> tensor<2xf32> {
  %y = device.launch %x on "npu" : (tensor<2x2xf32>) -> tensor<2xf32> {
    npu.program on {scratchpad_kib = 1} {
      // CHECK: npu.program on {scratchpad_kib = 1 : i64} {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %far = npu.alloc "dram" 4 x "f32" at %c0
      // CHECK: %far = npu.alloc "dram" 4 x "f32" at %c0
      %all = npu.view %far at %c0 [%c2, %c2] strides [2, 1]
      // CHECK: %all = npu.view %far at %c0 [%c2, %c2] strides [2, 1]
      %row = npu.view %far at %c0 [%c2] strides [1]
      npu.constant <2xf32: [1.0, 2.0]> in %row
      // CHECK: npu.constant <2xf32: [1.0, 2.0]> in %row
      npu.input 0 to %all
      // CHECK: npu.input 0 to %all
      npu.kernel "square" {buffers = 1} {
        // CHECK: npu.kernel "square" {buffers = 1 : i64} {
        %near = npu.alloc "scratchpad" 4 x "f32" at %c0
        %held = npu.alloc "accumulator" 4 x "f32" at %c0
        %tile = npu.view %near at %c0 [%c2, %c2] strides [2, 1]
        %sums = npu.view %held at %c0 [%c2, %c2] strides [2, 1]
        %peaks = npu.view %near at %c0 [%c2] strides [1]
        npu.fill "zero" to %tile
        // CHECK: npu.fill "zero" to %tile
        npu.load %all to %tile
        // CHECK: npu.load %all to %tile
        npu.matmul "output_stationary" %tile, %tile to %sums accumulate %c0
        // CHECK: npu.matmul "output_stationary" %tile, %tile to %sums accumulate %c0
        npu.vector "mul $0 0.5; add $2 $1"(%sums, %tile) to %sums
        // CHECK: npu.vector "mul $0 0.5; add $2 $1"(%sums, %tile) to %sums
        npu.reduce "max"(%sums) to %peaks
        // CHECK: npu.reduce "max"(%sums) to %peaks
        npu.store %peaks to %row
        // CHECK: npu.store %peaks to %row
        npu.free %near
        // CHECK: npu.free %near
      }
      npu.output 0 from %row
      // CHECK: npu.output 0 from %row
    }
  }
  func.return %y : tensor<2xf32>
}
