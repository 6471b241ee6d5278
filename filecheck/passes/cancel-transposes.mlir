// RUN: nmc-opt %s --cancel-transposes | filecheck %s

func.func @f(%x: tensor<2x3x4xi8>) -> tensor<2x3x1xi8> attributes {nmc.codings = [{scale = 1.0, zero_point = 0, order = [0, 1, 2]}, {scale = 1.0, zero_point = 0, order = [0, 1, 2]}]} {
  %in = "tosa.transpose"(%x) <{perms = array<i32: 2, 0, 1>}> : (tensor<2x3x4xi8>) -> tensor<4x2x3xi8>
  %out = "tosa.transpose"(%in) <{perms = array<i32: 1, 2, 0>}> : (tensor<4x2x3xi8>) -> tensor<2x3x4xi8>
  %max = "tosa.reduce_max"(%out) <{axis = 2 : i32}> : (tensor<2x3x4xi8>) -> tensor<2x3x1xi8>
  func.return %max : tensor<2x3x1xi8>
}

// CHECK:      func.func @f
// CHECK-NEXT: "tosa.reduce_max"(%x) <{axis = 2 : i32}>
// CHECK-NEXT: func.return

// A transpose passes the ops behind it, and what remains is left to a port.
func.func @g(%x: tensor<2x3x4xi8>) -> tensor<4x2x3xi8> attributes {nmc.codings = [{scale = 1.0, zero_point = 0, order = [0, 1, 2]}, {scale = 1.0, zero_point = 0, order = [0, 1, 2]}]} {
  %t = "tosa.transpose"(%x) <{perms = array<i32: 2, 0, 1>}> : (tensor<2x3x4xi8>) -> tensor<4x2x3xi8>
  %y = "tosa.reverse"(%t) <{axis = 0 : i32}> : (tensor<4x2x3xi8>) -> tensor<4x2x3xi8>
  func.return %y : tensor<4x2x3xi8>
}

// CHECK:      func.func @g(%x: tensor<4x2x3xi8>) -> tensor<4x2x3xi8> {{.*}}order = [2 : i64, 0 : i64, 1 : i64]},
// CHECK-NEXT: "tosa.reverse"(%x) <{axis = 0 : i32}>
// CHECK-NEXT: func.return

// A transpose passes a reshape that adds an axis, and goes to the result's port. Reshapes merge.
// CHECK:      func.func @reshape
// CHECK-NEXT: "tosa.const_shape"() <{values = dense<[1, 2, 3]>
// CHECK-NEXT: "tosa.reshape"(%x, %{{.*}})
// CHECK-NEXT: func.return %{{.*}}
func.func @reshape(%x: tensor<6xi8>) -> tensor<1x3x2xi8> attributes {nmc.codings = [{scale = 1.0, zero_point = 0, order = [0]}, {scale = 1.0, zero_point = 0, order = [0, 1, 2]}]} {
  %rows = "tosa.const_shape"() <{values = dense<[2, 3]> : tensor<2xindex>}> : () -> !tosa.shape<2>
  %more = "tosa.const_shape"() <{values = dense<[1, 3, 2]> : tensor<3xindex>}> : () -> !tosa.shape<3>
  %a = "tosa.reshape"(%x, %rows) : (tensor<6xi8>, !tosa.shape<2>) -> tensor<2x3xi8>
  %t = "tosa.transpose"(%a) <{perms = array<i32: 1, 0>}> : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %y = "tosa.reshape"(%t, %more) : (tensor<3x2xi8>, !tosa.shape<3>) -> tensor<1x3x2xi8>
  func.return %y : tensor<1x3x2xi8>
}

// A result that is given twice is copied.
// CHECK:      func.func @row
// CHECK-NEXT: "tosa.const_shape"() <{values = dense<[1, 3]>
// CHECK-NEXT: "tosa.reshape"(%x, %one)
// CHECK-NEXT: "tosa.identity"(%a)
// CHECK-NEXT: func.return %a, %{{.*}}
func.func @row(%x: tensor<3xi8>) -> (tensor<3x1xi8>, tensor<3x1xi8>) attributes {nmc.codings = [{scale = 1.0, zero_point = 0, order = [0]}, {scale = 1.0, zero_point = 0, order = [0, 1]}, {scale = 1.0, zero_point = 0, order = [0, 1]}]} {
  %one = "tosa.const_shape"() <{values = dense<[1, 3]> : tensor<2xindex>}> : () -> !tosa.shape<2>
  %a = "tosa.reshape"(%x, %one) : (tensor<3xi8>, !tosa.shape<2>) -> tensor<1x3xi8>
  %t = "tosa.transpose"(%a) <{perms = array<i32: 1, 0>}> : (tensor<1x3xi8>) -> tensor<3x1xi8>
  func.return %t, %t : tensor<3x1xi8>, tensor<3x1xi8>
}

// A transpose of one row is a reshape.
// CHECK:     func.func @outer
// CHECK-NOT: tosa.transpose
// CHECK:     "tosa.reshape"(%x, {{.*}} -> tensor<1x3x1xi8>
func.func @outer(%x: tensor<1x1x3xi8>) -> tensor<1x3x3xi32> {
  %t = "tosa.transpose"(%x) <{perms = array<i32: 0, 2, 1>}> : (tensor<1x1x3xi8>) -> tensor<1x3x1xi8>
  %z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = "tosa.matmul"(%t, %x, %z, %z) : (tensor<1x3x1xi8>, tensor<1x1x3xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x3x3xi32>
  func.return %y : tensor<1x3x3xi32>
}

// Two reshapes are one.
// CHECK:      func.func @twice
// CHECK-NEXT: "tosa.const_shape"
// CHECK-NEXT: "tosa.reshape"(%x, {{.*}} -> tensor<3x2xi8>
// CHECK-NEXT: func.return
func.func @twice(%x: tensor<6xi8>) -> tensor<3x2xi8> {
  %wide = "tosa.const_shape"() <{values = dense<[2, 3]> : tensor<2xindex>}> : () -> !tosa.shape<2>
  %tall = "tosa.const_shape"() <{values = dense<[3, 2]> : tensor<2xindex>}> : () -> !tosa.shape<2>
  %a = "tosa.reshape"(%x, %wide) : (tensor<6xi8>, !tosa.shape<2>) -> tensor<2x3xi8>
  %y = "tosa.reshape"(%a, %tall) : (tensor<2x3xi8>, !tosa.shape<2>) -> tensor<3x2xi8>
  func.return %y : tensor<3x2xi8>
}
