// RUN: nmc-opt %s --target npu --place-on-npu --convert-nn-to-npu | filecheck %s

func.func @f(%x: tensor<40x32xf32>, %w: tensor<32x16xf32>) -> tensor<40x16xf32> {
  %p = nn.matmul %x, %w attributes {npu.schedule = {tile_m = 16, tile_n = 16, tile_k = 16, hold = 0, buffers = 2}} : tensor<40x16xf32>
  %y = nn.relu %p : tensor<40x16xf32>
  func.return %y : tensor<40x16xf32>
}

// Three tiles of rows, the last one short, each summed in two steps from alternating slots.
// CHECK:     device.launch %x, %w on "npu"
// CHECK:     npu.kernel "matmul1"
// CHECK:       scf.for %{{.*}} = %c0 to %c3
// CHECK:         arith.minsi
// CHECK:         npu.alloc "accumulator" 256 x "f32"
// CHECK:         scf.for %{{.*}} = %c0 to %c2
// CHECK:           arith.remui %{{.*}}, %c2
// CHECK:           npu.load
// CHECK:           npu.load
// CHECK:           npu.matmul
// CHECK:         }
// CHECK:         npu.vector "relu $0"
// CHECK:         npu.store
// CHECK-NOT: npu.kernel
// CHECK:     npu.output 0
