builtin.module {
  nmc.target {name = "akida"}
  nmc.note rounding "conv1":
      "weights rounded to 8 bits, off by 0.37% (RMS), 0 of 8 lost, on inputs of 8 bits"
  nmc.note rounding "dense2":
      "weights rounded to 4 bits, off by 6.93% (RMS), 0 of 16 lost, on inputs of 4 bits"
  nmc.calibration
      {image = #nmc.array<1x1x16xf32:
          [[[0.1, 0.9, -0.4, 0.3, 1.0, 0.0, 0.5, -0.8, 0.2, 0.7, -0.1, 0.6, -1.0, 0.4, 0.8,
              -0.3]]]>}
  func.func
      @cnn(%x: tensor<1x1x4x4xf32> {nmc.name = "image"}) -> (tensor<1x2xf32> {nmc.name = "scores"})
      attributes {nmc.batched} {
    %0 = nn.reshape %x : tensor<1x1x1x4x4xf32>
    %1 = nn.constant 0.0
    %2 = nn.broadcast %1 : tensor<1x1x1x1x4xf32>
    %3 = nn.constant 0.0
    %4 = nn.broadcast %3 : tensor<1x1x1x1x4xf32>
    %5 = nn.concat %2, %0, %4 axis 3 : tensor<1x1x1x6x4xf32>
    %6 = nn.constant 0.0
    %7 = nn.broadcast %6 : tensor<1x1x1x6x1xf32>
    %8 = nn.constant 0.0
    %9 = nn.broadcast %8 : tensor<1x1x1x6x1xf32>
    %10 = nn.concat %7, %5, %9 axis 4 : tensor<1x1x1x6x6xf32>
    %11 = nn.constant 0.007843138
    %12 = nn.div %10, %11 : tensor<1x1x1x6x6xf32>
    %13 = nn.round %12 : tensor<1x1x1x6x6xf32>
    %14 = nn.constant 127.0
    %15 = nn.add %13, %14 : tensor<1x1x1x6x6xf32>
    %16 = nn.constant 0.0
    %17 = nn.maximum %15, %16 : tensor<1x1x1x6x6xf32>
    %18 = nn.constant 255.0
    %19 = nn.minimum %17, %18 : tensor<1x1x1x6x6xf32>
    %20 = device.launch %19 on "chip" : (tensor<1x1x1x6x6xf32>) -> tensor<1x1x2x1x1xf32> {
      neuron.network @sequence1 dt 0.001 {
        neuron.input @codes : counts<1x6x6, 0 to 255>
        akida.weights @codes -> @conv1 bits 8
            conv<array<2x1x3x3xi8:
                    [[[[64, -32, 0], [127, 95, 0], [0, 0, 0]]],
                        [[[-127, 63, 0], [32, 16, 0], [0, 0, 0]]]]>
                over 1x6x6>
        akida.layer @conv1 : counts<2x4x4, 0 to 15> = #akida.activation<4> with(
          act_step = array<32xf32:
              [1593.6029, 1593.6029, 1593.6029, 1593.6029, 1593.6029, 1593.6029, 1593.6029,
                  1593.6029, 1593.6029, 1593.6029, 1593.6029, 1593.6029, 1593.6029, 1593.6029,
                  1593.6029, 1593.6029, 1588.4984, 1588.4984, 1588.4984, 1588.4984, 1588.4984,
                  1588.4984, 1588.4984, 1588.4984, 1588.4984, 1588.4984, 1588.4984, 1588.4984,
                  1588.4984, 1588.4984, 1588.4984, 1588.4984]>,
          threshold = array<32xf32:
                  [31422.0, 31422.0, 31422.0, 31422.0, 31422.0, 31422.0, 31422.0, 31422.0, 31422.0,
                      31422.0, 31422.0, 31422.0, 31422.0, 31422.0, 31422.0, 31422.0, 1988.0, 1988.0,
                      1988.0, 1988.0, 1988.0, 1988.0, 1988.0, 1988.0, 1988.0, 1988.0, 1988.0,
                      1988.0, 1988.0, 1988.0, 1988.0, 1988.0]>)
              origin(
          rate_unit = 0.09833334)
        akida.weights @conv1 -> @conv1.pool bits 1
            conv<array<2x1x2x2xi8: [[[[1, 1], [1, 1]]], [[[1, 1], [1, 1]]]]> over 2x4x4 stride
                [2, 2] groups 2>
        akida.layer @conv1.pool : counts<2x2x2, 0 to 15> = #akida.maximum<4>
        akida.weights @conv1.pool -> @conv1.copy bits 2
            conv<array<2x2x1x1xi8: [[[[1]], [[0]]], [[[0]], [[1]]]]> over 2x2x2>
        akida.layer @conv1.copy : counts<2x2x2, 0 to 15> = #akida.activation<4> with(
          act_step = 1.0,
          threshold = 0.0)
        akida.weights @conv1.copy -> @dense2 bits 4
            dense<2x8xi8: [[1, 2, -3, 4, -4, 5, 6, -7], [7, -1, 2, 2, 3, -5, 4, 5]]>
        akida.layer @dense2 : counts<2x1x1, -16777216 to 16777216> = #akida.potential
        neuron.output "sums" = @dense2 : <2x1x1>
        core.activity @codes
            array<36xf32:
                [1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0,
                    1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0,
                    1.0, 1.0, 1.0, 1.0]>
        core.activity @conv1
            array<32xf32:
                [1.0, 1.0, 1.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0,
                    0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.0, 1.0]>
        core.activity @conv1.pool 1.0
        core.activity @conv1.copy 1.0
        core.activity @dense2 1.0
        core.core "standard" at [0, 0, 0, 0] {
          core.tile @conv1 spans<1x2xi32: [[0, 32]]>
          core.tile @conv1.pool spans<1x2xi32: [[0, 8]]>
          core.tile @conv1.copy spans<1x2xi32: [[0, 8]]>
          core.tile @dense2 spans<1x2xi32: [[0, 2]]>
        }
        core.routes xy loads<4x4x5xf32 sha256 "7b6436b0c98f6238">
        core.schedule latency 0 tick_ns 1000000
      }
    }
    %21 = nn.constant array<2x1x1xf32: [[[0.011220086]], [[0.012642858]]]>
    %22 = nn.mul %20, %21 : tensor<1x1x2x1x1xf32>
    %23 = nn.constant array<2x1x1xf32: [[[-0.041183796]], [[0.09225002]]]>
    %24 = nn.add %22, %23 : tensor<1x1x2x1x1xf32>
    %y = nn.reshape %24 : tensor<1x2xf32>
    func.return %y : tensor<1x2xf32>
  }
}
