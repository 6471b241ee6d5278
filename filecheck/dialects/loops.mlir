// RUN: ROUNDTRIP

// CHECK-LABEL: func.func @ops
func.func @ops(%bytes: vector<64xi8>, %floats: vector<5xf32>) {
  // CHECK-NEXT: %weights = loops.table array<3xi8: [1, -2, 3]>
  %weights = loops.table array<3xi8: [1, -2, 3]>
  // CHECK-NEXT: %wide = loops.convert %bytes : vector<64xi8> to vector<64xi32>
  %wide = loops.convert %bytes : vector<64xi8> to vector<64xi32>
  // CHECK-NEXT: %mask = loops.nonzero %floats : vector<5xf32>
  %mask = loops.nonzero %floats : vector<5xf32>
  // CHECK-NEXT: %above = loops.exceeds %floats, %floats : vector<5xf32>
  %above = loops.exceeds %floats, %floats : vector<5xf32>
  // CHECK-NEXT: %far = arith.constant 99 : index
  // CHECK-NEXT: loops.prefetch %weights[%far] : memref<3xi8>
  %far = arith.constant 99 : index
  loops.prefetch %weights[%far] : memref<3xi8>
  // CHECK-NEXT: loops.prefetch %weights[%far] keep : memref<3xi8>
  loops.prefetch %weights[%far] keep : memref<3xi8>
  // CHECK-NEXT: %member, %members = loops.team
  %member, %members = loops.team
  // CHECK-NEXT: loops.barrier
  loops.barrier
  func.return
}
