// RUN: nmc-opt %s --casm-remove-dead-code | filecheck %s

casm.func @f(%p: !casm.felt) {
  %one = casm.constant 1
  casm.jump ^loop(%p, %one)
^loop(%at: !casm.felt, %unused: !casm.felt):
  %more = casm.add %unused, %one
  casm.store %one, %at[0]
  %next = casm.add %at, %one
  casm.jump ^loop(%next, %more)
^never:
  casm.return
}

// CHECK: casm.jump ^loop(%p)
// CHECK-NEXT: ^loop(%at: !casm.felt):
// CHECK-NEXT: casm.store %one, %at[0]
// CHECK-NEXT: %next = casm.add %at, %one
// CHECK-NEXT: casm.jump ^loop(%next)
// CHECK-NEXT: }
