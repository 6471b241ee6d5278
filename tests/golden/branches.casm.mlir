builtin.module {
  nmc.target {name = "casm", family = "casm"}
  nmc.note rounding "features": "weights rounded to 14 bits, off by 0.00% (RMS), 0 of 8 lost"
  nmc.note rounding "classes": "weights rounded to 14 bits, off by 0.01% (RMS), 0 of 28 lost; bias off by 0.01% (RMS)"
  nmc.note rounding "features": "decay rounded to 20 bits, off by at most 3.6e-07"
  func.func private @branches() -> () attributes {nmc.machine = "casm", nmc.interface = {name = "branches", kind = "time", batched = false, inputs = [{name = "input", shape = [1 : i64, 3 : i64, 3 : i64], dtype = "float32", accepts = [0 : i64, 255 : i64]}], outputs = [{name = "output", shape = [2 : i64], dtype = "float32", accepts = [0 : i64, 1 : i64]}]}, casm.cells = {history = 2 : i64, state = 23 : i64, scratch = 55 : i64, inputs = [{cells = 9 : i64, unit = 1.000000e+00 : f64, limits = [0 : i64, 255 : i64]}], outputs = [{cells = 2 : i64, unit = 1.000000e+00 : f64, limits = [0 : i64, 1 : i64]}]}, nmc.summary = {calibrated = false, dt = 1.000000e-03 : f64, resources = {neurons = 11 : i64, synapses = 62 : i64}}}
  casm.func @nmc.main() {
    casm.reserve(2)
    casm.mov(0) -> [ap]
    casm.mov([fp - 3]) -> [ap]
    casm.sub([fp - 8], [ap - 2]) -> [ap]
    casm.branch @body1([ap - 1])
    casm.mul([fp - 8], 2) -> [fp]
    casm.add([fp - 4], [fp]) -> [fp + 1]
    casm.mov([fp + 1]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.return
    casm.label @body1
    casm.mov([ap - 3]) -> [ap]
    casm.mov([fp - 7]) -> [ap]
    casm.mov([fp - 6]) -> [ap]
    casm.mov([fp - 5]) -> [ap]
    casm.mov([fp - 4]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.call @"$0"
    casm.add([ap - 1], 1) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.sub([fp - 8], [ap - 2]) -> [ap]
    casm.branch @body1([ap - 1])
    casm.jump @done2
    casm.label @done2
    casm.mul([fp - 8], 2) -> [fp]
    casm.add([fp - 4], [fp]) -> [fp + 1]
    casm.mov([fp + 1]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.return
    casm.label @"$0"
    casm.mov([fp - 8]) -> [ap]
    casm.mov([fp - 7]) -> [ap]
    casm.mov([fp - 6]) -> [ap]
    casm.mov([fp - 5]) -> [ap]
    casm.mov([fp - 4]) -> [ap]
    casm.mov([fp - 3]) -> [ap]
    casm.call @nmc.step
    casm.mov([fp - 11]) -> [ap]
    casm.return
  }
  casm.func @nmc.step() {
    casm.reserve(32)
    casm.mov(1) -> [fp + 27]
    casm.mov(67108864) -> [fp + 28]
    casm.mov(17592184995840) -> [fp + 29]
    casm.mov(70368743129088) -> [fp + 30]
    casm.mov(140737487306752) -> [fp + 31]
    casm.call @nmc.here
    casm.address @nmc.table0([ap - 1]) -> [fp]
    casm.call @nmc.here
    casm.address @nmc.table3([ap - 1]) -> [fp + 1]
    casm.call @nmc.here
    casm.address @nmc.table4([ap - 1]) -> [fp + 2]
    casm.call @nmc.here
    casm.address @nmc.table5([ap - 1]) -> [fp + 3]
    casm.call @nmc.here
    casm.address @nmc.table6([ap - 1]) -> [fp + 4]
    casm.call @nmc.here
    casm.address @nmc.table7([ap - 1]) -> [fp + 5]
    casm.call @nmc.here
    casm.address @nmc.table8([ap - 1]) -> [fp + 6]
    casm.call @nmc.here
    casm.address @nmc.table9([ap - 1]) -> [fp + 7]
    casm.call @nmc.here
    casm.address @nmc.table11([ap - 1]) -> [fp + 8]
    casm.call @nmc.here
    casm.address @nmc.table12([ap - 1]) -> [fp + 9]
    casm.call @nmc.here
    casm.address @nmc.table13([ap - 1]) -> [fp + 10]
    casm.call @nmc.here
    casm.address @nmc.table14([ap - 1]) -> [fp + 11]
    casm.call @nmc.here
    casm.address @nmc.table15([ap - 1]) -> [fp + 12]
    casm.mul([fp - 8], 9) -> [fp + 13]
    casm.add([fp - 8], 2) -> [fp + 14]
    casm.mul([fp + 14], 23) -> [fp + 15]
    casm.mul([fp - 8], 55) -> [fp + 16]
    casm.mul([fp - 8], 2) -> [fp + 17]
    casm.add([fp - 8], 1) -> [fp + 18]
    casm.mul([fp + 18], 23) -> [fp + 19]
    casm.mul([fp - 8], 23) -> [fp + 20]
    casm.add([fp - 6], [fp + 15]) -> [fp + 21]
    casm.add([fp - 4], [fp + 17]) -> [fp + 22]
    casm.add([fp - 5], [fp + 16]) -> [fp + 23]
    casm.add([fp - 6], [fp + 19]) -> [fp + 24]
    casm.add([fp - 6], [fp + 20]) -> [fp + 25]
    casm.add([fp - 7], [fp + 13]) -> [fp + 26]
    casm.mov(0) -> [ap]
    casm.mov([fp - 3]) -> [ap]
    casm.add([ap - 2], -9) -> [ap]
    casm.branch @body1([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -1) -> [ap]
    casm.branch @body4([ap - 1])
    casm.jump @done5
    casm.label @body1
    casm.add([fp + 26], [ap - 3]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 21], [ap - 5]) -> [ap]
    casm.store([ap - 1], 0, [ap - 2])
    casm.add([ap - 6], 1) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.add([ap - 2], -9) -> [ap]
    casm.branch @body1([ap - 1])
    casm.jump @done2
    casm.label @done2
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -1) -> [ap]
    casm.branch @body4([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -4) -> [ap]
    casm.branch @body7([ap - 1])
    casm.jump @done8
    casm.label @body4
    casm.store([fp + 23], 8, [fp + 27])
    casm.add([ap - 3], 1) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -1) -> [ap]
    casm.branch @body4([ap - 1])
    casm.jump @done5
    casm.label @done5
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -4) -> [ap]
    casm.branch @body7([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -8) -> [ap]
    casm.branch @body16([ap - 1])
    casm.jump @done17
    casm.label @body7
    casm.add([fp + 10], [ap - 3]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.load([ap - 2], 1) -> [ap]
    casm.mov([ap - 2]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 10]) -> [ap]
    casm.sub([ap - 4], [ap - 6]) -> [ap]
    casm.branch @body10([ap - 1])
    casm.mul([ap - 6], 2) -> [ap]
    casm.add([fp + 23], [ap - 1]) -> [ap]
    casm.store([ap - 1], 9, [ap - 6])
    casm.store([ap - 1], 10, [ap - 5])
    casm.add([ap - 8], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 2], -4) -> [ap]
    casm.branch @body7([ap - 1])
    casm.jump @done8
    casm.label @body10
    casm.add([fp + 9], [ap - 7]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 21], [ap - 1]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.branch @then13([ap - 1])
    casm.jump @else14
    casm.label @then13
    casm.add([fp + 11], [ap - 11]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 12], [ap - 1]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.mul([ap - 1], [ap - 5]) -> [ap]
    casm.add([ap - 13], [ap - 1]) -> [ap]
    casm.load([ap - 4], 1) -> [ap]
    casm.mul([ap - 1], [ap - 8]) -> [ap]
    casm.add([ap - 15], [ap - 1]) -> [ap]
    casm.mov([ap - 19]) -> [ap]
    casm.mov([ap - 19]) -> [ap]
    casm.mov([ap - 22]) -> [ap]
    casm.mov([ap - 18]) -> [ap]
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 11]) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.sub([ap - 4], [ap - 6]) -> [ap]
    casm.branch @body10([ap - 1])
    casm.jump @done11
    casm.label @else14
    casm.mov([ap - 8]) -> [ap]
    casm.mov([ap - 8]) -> [ap + 2]
    casm.mov([ap - 11]) -> [ap + 3]
    casm.mov([ap - 10]) -> [ap + 4]
    casm.mov([ap - 12]) -> [ap + 5]
    casm.mov([ap - 7]) -> [ap + 6]
    casm.reserve(7)
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 11]) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.sub([ap - 4], [ap - 6]) -> [ap]
    casm.branch @body10([ap - 1])
    casm.jump @done11
    casm.label @done11
    casm.mul([ap - 6], 2) -> [ap]
    casm.add([fp + 23], [ap - 1]) -> [ap]
    casm.store([ap - 1], 9, [ap - 6])
    casm.store([ap - 1], 10, [ap - 5])
    casm.add([ap - 8], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 2], -4) -> [ap]
    casm.branch @body7([ap - 1])
    casm.jump @done8
    casm.label @done8
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -8) -> [ap]
    casm.branch @body16([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -1) -> [ap]
    casm.branch @body19([ap - 1])
    casm.jump @done20
    casm.label @body16
    casm.add([fp + 8], [ap - 3]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 23], [ap - 1]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 7], [ap - 7]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 24], [ap - 9]) -> [ap]
    casm.load([ap - 1], 11) -> [ap]
    casm.mul([ap - 1], 943718) -> [ap]
    casm.add([ap - 1], 39920318545920) -> [ap]
    casm.store([ap - 12], 0, [ap - 1])
    casm.store([ap - 12], 1, [fp + 31])
    casm.load([ap - 12], 2) -> [ap]
    casm.div([ap - 1], 1048576) -> [ap]
    casm.add([ap - 1], -38070982) -> [ap]
    casm.add([ap - 1], [ap - 10]) -> [ap]
    casm.sub([ap - 9], [ap - 1]) -> [ap]
    casm.add([ap - 1], 67108864) -> [ap]
    casm.store([ap - 18], 5, [ap - 1])
    casm.store([ap - 18], 6, [fp + 28])
    casm.load([ap - 18], 7) -> [ap]
    casm.div([ap - 1], 67108864) -> [ap]
    casm.sub([fp + 27], [ap - 1]) -> [ap]
    casm.branch @"$2"([ap - 3])
    casm.mov(0) -> [ap]
    casm.add([fp + 23], [ap - 23]) -> [ap]
    casm.store([ap - 1], 0, [ap - 3])
    casm.add([fp + 21], [ap - 24]) -> [ap]
    casm.store([ap - 1], 11, [ap - 3])
    casm.add([ap - 25], 1) -> [ap]
    casm.add([ap - 25], 10) -> [ap]
    casm.add([ap - 2], -8) -> [ap]
    casm.branch @body16([ap - 1])
    casm.jump @done17
    casm.label @"$2"
    casm.mov([ap - 6]) -> [ap]
    casm.add([fp + 23], [ap - 23]) -> [ap]
    casm.store([ap - 1], 0, [ap - 3])
    casm.add([fp + 21], [ap - 24]) -> [ap]
    casm.store([ap - 1], 11, [ap - 3])
    casm.add([ap - 25], 1) -> [ap]
    casm.add([ap - 25], 10) -> [ap]
    casm.add([ap - 2], -8) -> [ap]
    casm.branch @body16([ap - 1])
    casm.jump @done17
    casm.label @done17
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -1) -> [ap]
    casm.branch @body19([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -2) -> [ap]
    casm.branch @body28([ap - 1])
    casm.jump @done29
    casm.label @body19
    casm.add([fp + 4], [ap - 3]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.load([fp + 4], 1) -> [ap]
    casm.mov([ap - 2]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 10]) -> [ap]
    casm.sub([ap - 4], [ap - 6]) -> [ap]
    casm.branch @body22([ap - 1])
    casm.store([fp + 23], 17, [ap - 4])
    casm.store([fp + 23], 18, [ap - 3])
    casm.add([ap - 6], 1) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -1) -> [ap]
    casm.branch @body19([ap - 1])
    casm.jump @done20
    casm.label @body22
    casm.add([fp + 23], [ap - 7]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.branch @then25([ap - 1])
    casm.jump @else26
    casm.label @then25
    casm.add([fp + 5], [ap - 9]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 6], [ap - 1]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([ap - 10], [ap - 1]) -> [ap]
    casm.load([ap - 3], 1) -> [ap]
    casm.add([ap - 11], [ap - 1]) -> [ap]
    casm.mov([ap - 15]) -> [ap]
    casm.mov([ap - 15]) -> [ap]
    casm.mov([ap - 18]) -> [ap]
    casm.mov([ap - 14]) -> [ap]
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 10]) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.sub([ap - 4], [ap - 6]) -> [ap]
    casm.branch @body22([ap - 1])
    casm.jump @done23
    casm.label @else26
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 6]) -> [ap + 1]
    casm.mov([ap - 9]) -> [ap + 2]
    casm.mov([ap - 8]) -> [ap + 3]
    casm.mov([ap - 10]) -> [ap + 4]
    casm.mov([ap - 5]) -> [ap + 5]
    casm.reserve(6)
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 10]) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.sub([ap - 4], [ap - 6]) -> [ap]
    casm.branch @body22([ap - 1])
    casm.jump @done23
    casm.label @done23
    casm.store([fp + 23], 17, [ap - 4])
    casm.store([fp + 23], 18, [ap - 3])
    casm.add([ap - 6], 1) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -1) -> [ap]
    casm.branch @body19([ap - 1])
    casm.jump @done20
    casm.label @done20
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -2) -> [ap]
    casm.branch @body28([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body34([ap - 1])
    casm.jump @done35
    casm.label @body28
    casm.add([fp + 24], [ap - 4]) -> [ap]
    casm.load([ap - 1], 9) -> [ap]
    casm.branch @then31([ap - 1])
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 3], -2) -> [ap]
    casm.branch @body28([ap - 1])
    casm.jump @done29
    casm.label @then31
    casm.add([fp + 23], [ap - 5]) -> [ap]
    casm.store([ap - 1], 19, [ap - 7])
    casm.add([ap - 6], 1) -> [ap]
    casm.mov([ap - 8]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 3], -2) -> [ap]
    casm.branch @body28([ap - 1])
    casm.jump @done29
    casm.label @done29
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body34([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 4], -9) -> [ap]
    casm.branch @body40([ap - 1])
    casm.jump @done41
    casm.label @body34
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap + 1]
    casm.mov(0) -> [ap + 2]
    casm.mov([ap - 4]) -> [ap + 3]
    casm.mov([ap - 5]) -> [ap + 4]
    casm.mov([ap - 3]) -> [ap + 5]
    casm.reserve(6)
    casm.sub([ap - 3], [ap - 4]) -> [ap]
    casm.branch @body37([ap - 1])
    casm.store([fp + 23], 21, [ap - 8])
    casm.store([fp + 23], 22, [ap - 6])
    casm.add([ap - 3], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body34([ap - 1])
    casm.jump @done35
    casm.label @body37
    casm.add([fp + 23], [ap - 5]) -> [ap]
    casm.load([ap - 1], 19) -> [ap]
    casm.mul([ap - 1], 2) -> [ap]
    casm.add([fp + 3], [ap - 1]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([ap - 13], [ap - 1]) -> [ap]
    casm.load([ap - 3], 1) -> [ap]
    casm.add([ap - 13], [ap - 1]) -> [ap]
    casm.add([ap - 13], 1) -> [ap]
    casm.mov([ap - 13]) -> [ap]
    casm.mov([ap - 13]) -> [ap]
    casm.mov([ap - 13]) -> [ap]
    casm.sub([ap - 3], [ap - 4]) -> [ap]
    casm.branch @body37([ap - 1])
    casm.jump @done38
    casm.label @done38
    casm.store([fp + 23], 21, [ap - 8])
    casm.store([fp + 23], 22, [ap - 6])
    casm.add([ap - 3], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body34([ap - 1])
    casm.jump @done35
    casm.label @done35
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 4], -9) -> [ap]
    casm.branch @body40([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 4], -1) -> [ap]
    casm.branch @body49([ap - 1])
    casm.jump @done50
    casm.label @body40
    casm.add([fp + 25], [ap - 5]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.branch @then43([ap - 1])
    casm.mov([ap - 7]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.mov([ap - 7]) -> [ap]
    casm.add([ap - 4], 1) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 4], -9) -> [ap]
    casm.branch @body40([ap - 1])
    casm.jump @done41
    casm.label @then43
    casm.add([ap - 1], -1) -> [ap]
    casm.branch @then46([ap - 1])
    casm.add([fp + 23], [ap - 7]) -> [ap]
    casm.store([ap - 1], 23, [ap - 9])
    casm.add([ap - 8], 1) -> [ap]
    casm.mov([ap - 8]) -> [ap]
    casm.mov([ap - 11]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.mov([ap - 10]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 4], 1) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 4], -9) -> [ap]
    casm.branch @body40([ap - 1])
    casm.jump @done41
    casm.label @then46
    casm.add([fp + 23], [ap - 6]) -> [ap]
    casm.store([ap - 1], 32, [ap - 9])
    casm.store([ap - 1], 41, [ap - 3])
    casm.add([ap - 7], 1) -> [ap]
    casm.mov([ap - 10]) -> [ap]
    casm.mov([ap - 10]) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 4], 1) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 4], -9) -> [ap]
    casm.branch @body40([ap - 1])
    casm.jump @done41
    casm.label @done41
    casm.mov(0) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 4], -1) -> [ap]
    casm.branch @body49([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body58([ap - 1])
    casm.jump @done59
    casm.label @body49
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap + 1]
    casm.mov(0) -> [ap + 2]
    casm.mov([ap - 5]) -> [ap + 3]
    casm.mov([ap - 4]) -> [ap + 4]
    casm.mov([ap - 6]) -> [ap + 5]
    casm.mov([ap - 3]) -> [ap + 6]
    casm.reserve(7)
    casm.sub([ap - 4], [ap - 5]) -> [ap]
    casm.branch @body52([ap - 1])
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 8]) -> [ap + 2]
    casm.mov(0) -> [ap + 3]
    casm.mov([ap - 6]) -> [ap + 4]
    casm.mov([ap - 5]) -> [ap + 5]
    casm.mov([ap - 4]) -> [ap + 6]
    casm.mov([ap - 3]) -> [ap + 7]
    casm.reserve(8)
    casm.sub([ap - 3], [ap - 5]) -> [ap]
    casm.branch @body55([ap - 1])
    casm.jump @done56
    casm.label @body52
    casm.add([fp + 23], [ap - 6]) -> [ap]
    casm.load([ap - 1], 23) -> [ap]
    casm.mul([ap - 1], 2) -> [ap]
    casm.add([fp + 2], [ap - 1]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([ap - 14], [ap - 1]) -> [ap]
    casm.load([ap - 3], 1) -> [ap]
    casm.add([ap - 14], [ap - 1]) -> [ap]
    casm.add([ap - 14], 1) -> [ap]
    casm.mov([ap - 14]) -> [ap]
    casm.mov([ap - 14]) -> [ap]
    casm.mov([ap - 14]) -> [ap]
    casm.mov([ap - 14]) -> [ap]
    casm.sub([ap - 4], [ap - 5]) -> [ap]
    casm.branch @body52([ap - 1])
    casm.jump @done53
    casm.label @done53
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 8]) -> [ap + 2]
    casm.mov(0) -> [ap + 3]
    casm.mov([ap - 6]) -> [ap + 4]
    casm.mov([ap - 5]) -> [ap + 5]
    casm.mov([ap - 4]) -> [ap + 6]
    casm.mov([ap - 3]) -> [ap + 7]
    casm.reserve(8)
    casm.sub([ap - 3], [ap - 5]) -> [ap]
    casm.branch @body55([ap - 1])
    casm.store([fp + 23], 50, [ap - 10])
    casm.store([fp + 23], 51, [ap - 7])
    casm.add([ap - 3], 1) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 4], -1) -> [ap]
    casm.branch @body49([ap - 1])
    casm.jump @done50
    casm.label @body55
    casm.add([fp + 23], [ap - 6]) -> [ap]
    casm.load([ap - 1], 32) -> [ap]
    casm.mul([ap - 1], 2) -> [ap]
    casm.load([ap - 3], 41) -> [ap]
    casm.add([fp + 2], [ap - 2]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.mul([ap - 1], [ap - 3]) -> [ap]
    casm.add([ap - 17], [ap - 1]) -> [ap]
    casm.load([ap - 4], 1) -> [ap]
    casm.mul([ap - 1], [ap - 6]) -> [ap]
    casm.add([ap - 17], [ap - 1]) -> [ap]
    casm.add([ap - 17], 1) -> [ap]
    casm.mov([ap - 17]) -> [ap]
    casm.mov([ap - 17]) -> [ap]
    casm.mov([ap - 17]) -> [ap]
    casm.mov([ap - 17]) -> [ap]
    casm.sub([ap - 3], [ap - 5]) -> [ap]
    casm.branch @body55([ap - 1])
    casm.jump @done56
    casm.label @done56
    casm.store([fp + 23], 50, [ap - 10])
    casm.store([fp + 23], 51, [ap - 7])
    casm.add([ap - 3], 1) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 4], -1) -> [ap]
    casm.branch @body49([ap - 1])
    casm.jump @done50
    casm.label @done50
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body58([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body64([ap - 1])
    casm.jump @done65
    casm.label @body58
    casm.load([fp + 23], 8) -> [ap]
    casm.branch @then61([ap - 1])
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body58([ap - 1])
    casm.jump @done59
    casm.label @then61
    casm.store([fp + 23], 52, [ap - 5])
    casm.add([ap - 4], 1) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.add([ap - 2], 1) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body58([ap - 1])
    casm.jump @done59
    casm.label @done59
    casm.mov(0) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body64([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -2) -> [ap]
    casm.branch @body70([ap - 1])
    casm.jump @done71
    casm.label @body64
    casm.mov(0) -> [ap]
    casm.mov(0) -> [ap + 1]
    casm.mov(0) -> [ap + 2]
    casm.mov([ap - 4]) -> [ap + 3]
    casm.mov([ap - 5]) -> [ap + 4]
    casm.mov([ap - 3]) -> [ap + 5]
    casm.reserve(6)
    casm.sub([ap - 3], [ap - 4]) -> [ap]
    casm.branch @body67([ap - 1])
    casm.store([fp + 23], 53, [ap - 8])
    casm.store([fp + 23], 54, [ap - 6])
    casm.add([ap - 3], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body64([ap - 1])
    casm.jump @done65
    casm.label @body67
    casm.load([fp + 1], 0) -> [ap]
    casm.add([ap - 9], [ap - 1]) -> [ap]
    casm.load([fp + 1], 1) -> [ap]
    casm.add([ap - 9], [ap - 1]) -> [ap]
    casm.add([ap - 9], 1) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.mov([ap - 9]) -> [ap]
    casm.sub([ap - 3], [ap - 4]) -> [ap]
    casm.branch @body67([ap - 1])
    casm.jump @done68
    casm.label @done68
    casm.store([fp + 23], 53, [ap - 8])
    casm.store([fp + 23], 54, [ap - 6])
    casm.add([ap - 3], 1) -> [ap]
    casm.mov([ap - 5]) -> [ap]
    casm.mov([ap - 4]) -> [ap]
    casm.add([ap - 3], -1) -> [ap]
    casm.branch @body64([ap - 1])
    casm.jump @done65
    casm.label @done65
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -2) -> [ap]
    casm.branch @body70([ap - 1])
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -2) -> [ap]
    casm.branch @body73([ap - 1])
    casm.jump @done74
    casm.label @body70
    casm.add([fp + 23], [ap - 3]) -> [ap]
    casm.load([ap - 1], 17) -> [ap]
    casm.load([ap - 2], 21) -> [ap]
    casm.add([ap - 2], [ap - 1]) -> [ap]
    casm.load([ap - 4], 50) -> [ap]
    casm.add([ap - 2], [ap - 1]) -> [ap]
    casm.load([ap - 6], 53) -> [ap]
    casm.add([ap - 2], [ap - 1]) -> [ap]
    casm.add([fp], [ap - 11]) -> [ap]
    casm.load([ap - 1], 0) -> [ap]
    casm.add([fp + 24], [ap - 13]) -> [ap]
    casm.load([ap - 1], 19) -> [ap]
    casm.load([ap - 2], 21) -> [ap]
    casm.mul([ap - 2], 524288) -> [ap]
    casm.add([ap - 1], 5411736911872) -> [ap]
    casm.store([ap - 17], 0, [ap - 1])
    casm.store([ap - 17], 1, [fp + 29])
    casm.load([ap - 17], 2) -> [ap]
    casm.div([ap - 1], 1048576) -> [ap]
    casm.add([ap - 1], -5161034) -> [ap]
    casm.add([ap - 11], [ap - 1]) -> [ap]
    casm.mul([ap - 7], 786432) -> [ap]
    casm.add([ap - 1], 32541076094976) -> [ap]
    casm.store([ap - 23], 5, [ap - 1])
    casm.store([ap - 23], 6, [fp + 30])
    casm.load([ap - 23], 7) -> [ap]
    casm.div([ap - 1], 1048576) -> [ap]
    casm.add([ap - 1], -31033588) -> [ap]
    casm.add([ap - 1], [ap - 6]) -> [ap]
    casm.sub([ap - 16], [ap - 1]) -> [ap]
    casm.add([ap - 1], 67108864) -> [ap]
    casm.store([ap - 29], 10, [ap - 1])
    casm.store([ap - 29], 11, [fp + 28])
    casm.load([ap - 29], 12) -> [ap]
    casm.div([ap - 1], 67108864) -> [ap]
    casm.sub([fp + 27], [ap - 1]) -> [ap]
    casm.branch @"$0"([ap - 3])
    casm.mov(0) -> [ap]
    casm.add([fp + 21], [ap - 34]) -> [ap]
    casm.store([ap - 1], 9, [ap - 3])
    casm.store([ap - 1], 19, [ap - 14])
    casm.store([ap - 1], 21, [ap - 2])
    casm.add([ap - 35], 1) -> [ap]
    casm.add([ap - 35], 15) -> [ap]
    casm.add([ap - 2], -2) -> [ap]
    casm.branch @body70([ap - 1])
    casm.jump @done71
    casm.label @"$0"
    casm.mov([ap - 6]) -> [ap]
    casm.add([fp + 21], [ap - 34]) -> [ap]
    casm.store([ap - 1], 9, [ap - 3])
    casm.store([ap - 1], 19, [ap - 14])
    casm.store([ap - 1], 21, [ap - 2])
    casm.add([ap - 35], 1) -> [ap]
    casm.add([ap - 35], 15) -> [ap]
    casm.add([ap - 2], -2) -> [ap]
    casm.branch @body70([ap - 1])
    casm.jump @done71
    casm.label @done71
    casm.mov(0) -> [ap]
    casm.mov([ap - 3]) -> [ap]
    casm.add([ap - 2], -2) -> [ap]
    casm.branch @body73([ap - 1])
    casm.mov([ap - 2]) -> [ap]
    casm.return
    casm.label @body73
    casm.add([fp + 21], [ap - 3]) -> [ap]
    casm.load([ap - 1], 9) -> [ap]
    casm.add([fp + 22], [ap - 5]) -> [ap]
    casm.store([ap - 1], 0, [ap - 2])
    casm.add([ap - 6], 1) -> [ap]
    casm.mov([ap - 6]) -> [ap]
    casm.add([ap - 2], -2) -> [ap]
    casm.branch @body73([ap - 1])
    casm.jump @done74
    casm.label @done74
    casm.mov([ap - 2]) -> [ap]
    casm.return
  }
  casm.func @nmc.here() {
    casm.return
  }
  casm.table @nmc.table0 array<2xi64>
  casm.table @nmc.table1 array<1xi64>
  casm.table @nmc.table2 array<1xi64>
  casm.table @nmc.table3 array<2xi32>
  casm.table @nmc.table4 array<18xi16>
  casm.table @nmc.table5 array<4xi16>
  casm.table @nmc.table6 array<2xi64>
  casm.table @nmc.table7 array<8xi64>
  casm.table @nmc.table8 array<4xi16>
  casm.table @nmc.table9 array<8xi64>
  casm.table @nmc.table10 array<1xi64>
  casm.table @nmc.table11 array<8xi64>
  casm.table @nmc.table12 array<16xi64>
  casm.table @nmc.table13 array<5xi64>
  casm.table @nmc.table14 array<16xi64>
  casm.table @nmc.table15 array<8xi16>
}
