// RUN: nmc-opt %s --split-input-file --verify-diagnostics

casm.func @f() {
  // expected-error @+1 {{expected 2 inputs, found 1}}
  casm.asm add([fp]) -> [ap]
  casm.asm return
}

// -----

casm.func @f() {
  // expected-error @+1 {{found a number}}
  casm.asm mov([fp]) -> 3
  casm.asm return
}

// -----

casm.func @f() {
  // expected-error @+1 {{@nowhere is not defined}}
  casm.asm branch @nowhere([fp])
  casm.asm return
}

// -----

// expected-error @+1 {{expected a function to end in}}
casm.func @f() {
  casm.asm mov(1) -> [ap]
}

// -----

// expected-error @+1 {{expected only instructions}}
casm.func @f(%x: !casm.felt) {
  casm.asm mov(1) -> [ap]
  casm.return
}

// -----

// expected-error @+1 {{expected a block to end in}}
casm.func @f(%x: !casm.felt) {
  %y = casm.mov %x
}

// -----

casm.func @f(%x: !casm.felt) {
  casm.jump ^a
^a:
  // expected-error @+1 {{uses a value before its definition}}
  %y = casm.mov %y
  casm.return
}

// -----

casm.func @f(%x: !casm.felt) {
  // expected-error @+1 {{expected an offset of 16 bits}}
  %y = casm.load %x[40000]
  casm.return
}

// -----

casm.func @f(%x: !casm.felt) {
  %zero = casm.constant 0
  // expected-error @+1 {{a divisor other than 0}}
  %y = casm.div %x, %zero
  casm.return
}

// -----

casm.func @f(%x: !casm.felt) {
  // expected-error @+1 {{would wrap in the field}}
  %y = casm.constant 3618502788666131106986593281521497120414687020801267626233049500247285301248
  casm.return
}

// -----

casm.func @f(%x: !casm.felt) {
  // expected-error @+1 {{@nowhere is not defined}}
  %y = casm.address @nowhere
  casm.return
}

// -----

casm.func @f(%x: !casm.felt) {
  // expected-error @+1 {{expected 1 values for @f, found 2}}
  casm.call @f(%x, %x)
  casm.return
}

// -----

casm.func @f(%x: !casm.felt) {
  // expected-error @+1 {{expected 0 values for its target, found 1}}
  casm.jump ^a(%x)
^a:
  casm.return
}

// -----

casm.func @f(%x: !casm.felt) {
  // expected-error @+1 {{can only be reached by a jump}}
  casm.branch %x, ^a, ^a
^a(%y: !casm.felt):
  casm.return
}

// -----

// expected-error @+1 {{expected a list of integers}}
casm.table @t array<1xf32: [0.5]>

// -----

// expected-error @+1 {{of format 1 is not valid: the variable z may be read before}}
casm.func @f(x) {
  casm.mov(z) -> y
  casm.return
}
