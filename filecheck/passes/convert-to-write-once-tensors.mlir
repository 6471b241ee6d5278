// RUN: nmc-opt %s --convert-to-write-once | filecheck %s

// A tensor model, in fixed point.
// CHECK:      func.func private @square
// CHECK-NEXT: func.func @nmc.main(%count: index, %inputs: memref<?xi64>, %state: memref<?xi64>,
// CHECK:      scf.for %{{.*}} = %{{.*}} to %count step %{{.*}} {
// CHECK:      func.func @nmc.step(%step: index, %inputs: memref<?xi64>, %state: memref<?xi64>,
// CHECK:      scf.for %{{.*}} = %{{.*}} to %{{.*}} step %{{.*}} {
// CHECK:      arith.muli %{{.*}}, %{{.*}} : i64
// CHECK:      arith.shrsi %{{.*}}, %{{.*}} : i64
// CHECK:      arith.shrsi %{{.*}}, %{{.*}} : i64
// CHECK:      memref.store %{{.*}}, %scratch[%{{.*}}] : memref<?xi64>
// CHECK:      scf.for %{{.*}} = %{{.*}} to %{{.*}} step %{{.*}} {
// CHECK:      memref.store %{{.*}}, %outputs[%{{.*}}] : memref<?xi64>
func.func @square(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = nn.mul %x, %x : tensor<2xf32>
  func.return %y : tensor<2xf32>
}
