// RUN: nmc-opt %s --casm-fuse-branches | filecheck %s

casm.func @f(%x: !casm.felt) {
  %zero = casm.constant 0
  %one = casm.constant 1
  %eight = casm.constant 8
  %bit = casm.and %x, %eight
  %flag = casm.div %bit, %eight
  %clear = casm.sub %one, %flag
  // A negated flag, and then its dividend.
  // CHECK: casm.branch %bit, ^no, ^yes
  casm.branch %clear, ^yes, ^no
^yes:
  %is_zero = casm.select %x, %zero, %one
  // CHECK: %y = casm.select %x, %eight, %bit
  %y = casm.select %is_zero, %bit, %eight
  casm.return %y
^no:
  // 1 - x is no negation unless x is a flag.
  // CHECK: %z = casm.select %rest, %one, %eight
  %rest = casm.sub %one, %x
  %z = casm.select %rest, %one, %eight
  casm.return %z
}
