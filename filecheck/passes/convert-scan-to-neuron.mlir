// RUN: nmc-opt %s --target loihi2 --convert-scan-to-neuron | filecheck %s
// RUN: nmc-opt %s --target loihi1 --convert-scan-to-neuron | filecheck %s --check-prefix=HOST
// RUN: not nmc-opt %s --target loihi2 --convert-scan-to-neuron=bits=1 2>&1 | filecheck %s --check-prefix=NARROW

nmc.calibration {input = #nmc.array<1x1x3xf32: [1.0, 1.0, -1.0]>}
func.func @f(%u: tensor<3x1xf32>) -> tensor<3x1xf32> {
  %a = nn.constant array<1x2xf32: [0.5, -0.25]>
  %b = nn.constant array<1x2x1xf32: [1.0, 1.0]>
  %c = nn.constant array<1x1x2xf32: [1.0, 2.0]>
  %rest = nn.constant array<1x2xf32: [0.0, 0.0]>
  %y, %h = ssm.scan diagonal %u, %a, %b, %c from %rest : tensor<3x1xf32>
  func.return %y : tensor<3x1xf32>
}

// CHECK: nmc.note rounding "scan1": "A rounded to 16 bits, off by at most 0;
// CHECK: nn.round
// CHECK: device.launch
// CHECK:   neuron.population @scan1_states : counts<1x2, -32767 to 32767> = #ssm.mode
// CHECK:     a_real = array<2xi32: [16384, -8192]>
// CHECK:   neuron.projection @scan1_input -> @scan1_states bits 8
// CHECK:   neuron.projection @scan1_states -> @scan1_sum bits 8
// HOST: ssm.scan {{.*}} attributes {reason = "is a scan, which needs s4d neurons

// NARROW: expected bits in 2..16, found 1
