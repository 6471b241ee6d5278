// RUN: nmc-opt %s --casm-peepholes | filecheck %s
// RUN: not nmc-opt %S/convert-to-casm.mlir --casm-peepholes 2>&1 | filecheck %s --check-prefix EARLY

// EARLY: hint: run --convert-to-casm first

// CHECK-LABEL: @constants
// CHECK-NEXT: %[[C:.*]] = casm.constant -3
// CHECK-NEXT: %b = casm.add %x, %[[C]]
// CHECK-NEXT: casm.jump ^yes
// CHECK-NEXT: ^yes:
// CHECK-NEXT: casm.return %b
// CHECK-NEXT: }
casm.func @constants(%x: !casm.felt) {
  %one = casm.constant 1
  %two = casm.add %one, %one
  %five = casm.constant 5
  %a = casm.add %two, %x
  %b = casm.sub %a, %five
  %c = casm.mul %b, %one
  %d = casm.select %two, %c, %x
  casm.branch %five, ^yes, ^no
^yes:
  casm.return %d
^no:
  casm.return %x
}

// CHECK-LABEL: @difference
// CHECK-NEXT: %[[C:.*]] = casm.constant -9
// CHECK-NEXT: %[[LEFT:.*]] = casm.add %x, %[[C]]
// CHECK-NEXT: casm.branch %[[LEFT]], ^done, ^done
casm.func @difference(%x: !casm.felt) {
  %nine = casm.constant 9
  %left = casm.sub %nine, %x
  casm.branch %left, ^done, ^done
^done:
  casm.return
}
