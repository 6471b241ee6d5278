// RUN: nmc-opt %s --flatten-control-flow | filecheck %s

func.func @halve(%n: i32) -> i32 {
  %c1 = arith.constant 1 : i32
  %last = scf.while (%x = %n) : (i32) -> i32 {
    %more = arith.cmpi sgt, %x, %c1 : i32
    scf.condition(%more) %x : i32
  } do {
  ^body(%y: i32):
    %half = arith.shrsi %y, %c1 : i32
    scf.yield %half : i32
  }
  cf.switch %last : i32, [default: ^done(%last : i32), 0: ^done(%c1 : i32)]
^done(%result: i32):
  func.return %result : i32
}

// CHECK:     cf.br ^[[TEST:.*]](%n : i32)
// CHECK:   ^[[TEST]](%x: i32):
// CHECK:     cf.cond_br %more, ^body(%x : i32), ^{{.*}}(%x : i32)
// CHECK:     cf.br ^[[TEST]](%half : i32)
// CHECK:     arith.cmpi eq
// CHECK:     cf.cond_br %{{.*}}, ^done(%c1 : i32)
// CHECK-NOT: cf.switch

// Both ways into one block are told apart.
// CHECK:      func.func @either
// CHECK-NEXT:   cf.cond_br %c, ^done(%a : i32), ^[[OTHER:.*]]
// CHECK-NEXT: ^[[OTHER]]:
// CHECK-NEXT:   cf.br ^done(%b : i32)
func.func @either(%c: i1, %a: i32, %b: i32) -> i32 {
  cf.cond_br %c, ^done(%a : i32), ^done(%b : i32)
^done(%result: i32):
  func.return %result : i32
}
