// RUN: nmc-opt %s --casm-fold-offsets --dce | filecheck %s

casm.func @f(%p: !casm.felt) {
  %seven = casm.constant 7
  %minus = casm.constant -1
  casm.jump ^body(%seven)
^body(%i: !casm.felt):
  // CHECK: %[[AT:.*]] = casm.add %p, %i
  // CHECK-NEXT: %x = casm.load %[[AT]][8]
  %index = casm.add %i, %seven
  %at = casm.add %index, %p
  %x = casm.load %at[1]
  // Without the 7, this pointer could lie before its segment.
  // CHECK: casm.store %x, %end[0]
  %back = casm.mul %i, %minus
  %from = casm.add %back, %seven
  %end = casm.add %p, %from
  casm.store %x, %end[0]
  casm.return
}
