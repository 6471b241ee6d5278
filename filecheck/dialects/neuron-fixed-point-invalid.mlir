// RUN: nmc-opt %s --split-input-file --verify-diagnostics

neuron.model @m {
^bb0(%x: i32):
  // expected-error @below {{a neuron's step in fixed point cannot use arith.divsi}}
  %y = arith.divsi %x, %x : i32
  %z = arith.cmpi sgt, %y, %x : i32
  neuron.yield %z : i1
}

// -----

// expected-error @below {{expected graded only on an i32 of a step in fixed point}}
neuron.model @m graded 8 {
^bb0(%x: f32):
  neuron.yield %x : f32
}

// -----

// expected-error @below {{expected graded in 2..24, found 25}}
neuron.model @m graded 25 {
^bb0(%x: i32):
  neuron.yield %x : i32
}

// -----

neuron.model @m graded 8 {
^bb0(%x: i32):
  // expected-error @below {{expected a shift in 1..62, found 0}}
  %y = neuron.product %x, %x shift 0
  neuron.yield %y : i32
}

// -----

neuron.model @m graded 8 {
^bb0(%x: i32):
  // expected-error @below {{expected an upper bound in 3..2147483647, found 2}}
  %y = neuron.clip %x within 3 to 2
  neuron.yield %y : i32
}

// -----

neuron.model @m graded 8 {
^bb0(%x: i32):
  // expected-error @below {{expected each row to start above the one before}}
  %y = neuron.table %x [[0, 4, 0, 0, 0], [0, 4, 0, 0, 0]]
  neuron.yield %y : i32
}
