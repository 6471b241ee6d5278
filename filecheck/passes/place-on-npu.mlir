// RUN: nmc-opt %s --target npu --place-on-npu=host=true | filecheck %s
// RUN: not nmc-opt %s --target npu --place-on-npu 2>&1 | filecheck %s --check-prefix=STRICT

func.func @f(%x: tensor<4x4xf32>, %k: tensor<2xf32>) -> tensor<2xf32> {
  %rows = nn.gather %x, %k : tensor<2x4xf32>
  %product = nn.matmul %rows, %x : tensor<2x4xf32>
  %y = nn.reduce_max %product attributes {npu.place = "host"} : tensor<2xf32>
  func.return %y : tensor<2xf32>
}

// CHECK:      nn.gather {{.*}} {reason = "needs gather, which the NPU lacks", npu.place = "host"}
// CHECK-NEXT: nn.matmul {{.*}} {npu.place = "npu"}
// CHECK-NEXT: nn.reduce_max {{.*}} {npu.place = "host", reason = "was placed on the host by hand"}
// STRICT: place-on-npu.mlir:5:3: error: UNSUPPORTED_OP: the NPU has no gather
