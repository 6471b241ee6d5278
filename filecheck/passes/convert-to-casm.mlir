// RUN: nmc-opt %s --convert-to-casm | filecheck %s

func.func @f(%x: i8, %y: i8) -> (i8, i16) {
  %wraps = arith.addi %x, %y : i8
  %wide = arith.extsi %x : i8 to i16
  %fits = arith.muli %wide, %wide : i16
  func.return %wraps, %fits : i8, i16
}

// CHECK: casm.func @nmc.main(
// CHECK: casm.func @f.body(%[[X:.*]]: !casm.felt, %[[Y:.*]]: !casm.felt) {
// CHECK-NEXT: %[[LIFT:.*]] = casm.constant 384
// CHECK-NEXT: %[[MASK:.*]] = casm.constant 255
// CHECK-NEXT: %[[LEAST:.*]] = casm.constant -128
// CHECK-NEXT: %[[SUM:.*]] = casm.add %[[X]], %[[Y]]
// CHECK-NEXT: %[[LIFTED:.*]] = casm.add %[[SUM]], %[[LIFT]]
// CHECK-NEXT: %[[LOW:.*]] = casm.and %[[LIFTED]], %[[MASK]]
// CHECK-NEXT: %[[WRAPS:.*]] = casm.add %[[LOW]], %[[LEAST]]
// CHECK-NEXT: %[[FITS:.*]] = casm.mul %[[X]], %[[X]]
// CHECK-NEXT: casm.return %[[WRAPS]], %[[FITS]]
