// RUN: nmc-opt %s --split-input-file --verify-diagnostics
device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{a memory to be dram or scratchpad or accumulator, found cache}}
  %b = npu.alloc "cache" 4 x "f32" at %c0
}}

// -----

device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{expected 1 strides, found 0}}
  %v = npu.view %far at %c0 [%c0] strides []
}}

// -----

device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{a load's source to be dram, found scratchpad}}
  npu.load %s to %s
}}

// -----

device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{a vector to be scratchpad or accumulator, found dram}}
  npu.vector "relu $0"(%d) to %s
}}

// -----

device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{a factor to be scratchpad, found dram}}
  npu.matmul "weight_stationary" %d, %s to %a accumulate %c0
}}

// -----

device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{f32 f32 f32 or i8 i8 i32, found i8 i8 f32}}
  npu.matmul "weight_stationary" %s, %s to %a accumulate %c0
}}

// -----

device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{an earlier value, found '$1'}}
  npu.vector "add $0 $1"(%s) to %s
}}

// -----

device.launch on "npu" : () -> () { npu.program on {} {
  %c0 = arith.constant 0 : index
  %far = npu.alloc "dram" 4 x "f32" at %c0
  %near = npu.alloc "scratchpad" 4 x "i8" at %c0
  %held = npu.alloc "accumulator" 4 x "f32" at %c0
  %d = npu.view %far at %c0 [] strides []
  %s = npu.view %near at %c0 [] strides []
  %a = npu.view %held at %c0 [] strides []
  // expected-error @below {{expected 2 sources, found 1}}
  npu.reduce "dot"(%s) to %a
}}
