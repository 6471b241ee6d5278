// RUN: nmc-opt %s --convert-neuron-to-loops=lanes=4 | nmc-opt | filecheck %s

// Dense weights become padded rows by source, summed in registers across the events.
// CHECK-NOT:   neuron.
// CHECK-LABEL: func.func @dense(%first: index, %ticks: index, %steps: index,
// CHECK-SAME:    %x_bytes: memref<?xi8>, %x_floats: memref<?xf32>, %x_in_bytes: index, %y: memref<?xf32>,
// CHECK-SAME:    %x_counts: memref<3xi32>, %p_voltage: memref<3xf32>,
// CHECK-SAME:    loops.inputs = [{name = "x", shape = [2 : i64], range = [0 : i64, 1 : i64]}]
// CHECK-SAME:    loops.zeroed = 2
// CHECK:         %x_to_p_weights = loops.table array<8xf32: [1.0, 3.0, 5.0, 0.0, 2.0, 4.0, 6.0, 0.0]>
// CHECK:         loops.nonzero %{{.*}} : vector<2xi8>
// CHECK:         math.cttz
// CHECK:         loops.nonzero %{{.*}} : vector<2xf32>
// CHECK:         scf.for {{.*}} -> (vector<4xf32>) {
// CHECK:           vector.load %x_to_p_weights
// CHECK-NEXT:      arith.addf {{.*}} : vector<4xf32>
// CHECK-NEXT:      scf.yield
// CHECK:         vector.store %{{.*}}, %x_to_p_sums
// CHECK:         arith.cmpf ogt
// CHECK:         memref.store %{{.*}}, %p_voltage
// CHECK:         memref.store %{{.*}}, %y
neuron.network @dense dt 1.0 {
  neuron.input @x : spikes<2>
  neuron.population @p : spikes<3> = #neuron.lif<reset zero> with(threshold = 1.0)
  neuron.projection @x -> @p delay 2 dense<3x2xf32: [1, 2, 3, 4, 5, 6]>
  neuron.output "y" = @p : <3>
}

// Sparse weights are listed by source, and scaled by the value of a graded event.
// CHECK-LABEL: func.func @sparse
// CHECK-DAG:     %x_to_p_starts = loops.table array<4xi32: [0, 1, 1, 2]>
// CHECK-DAG:     %x_to_p_places = loops.table array<2xi16: [1, 0]>
// CHECK-DAG:     %x_to_p_weights = loops.table array<2xf32: [7.0, 5.0]>
// CHECK:         memref.load %x_to_p_places
// CHECK:         arith.mulf
// CHECK:         memref.store %{{.*}}, %x_to_p_sums
neuron.network @sparse dt 1.0 {
  neuron.input @x : counts<3, 0 to 7>
  neuron.population @p : real<2> = #neuron.sum
  neuron.projection @x -> @p sparse<2x3 values array<2xf32: [5, 7]> sources array<2xi32: [2, 0]> starts array<3xi32: [0, 1, 2]>>
  neuron.output "y" = @p : <2>
}

// A convolution's targets are stored channels-last, and put back in order for the result.
// CHECK-LABEL: func.func @conv
// CHECK-DAG:     %p_positions = loops.table array<4xi32: [0, 2, 1, 3]>
// CHECK-DAG:     %x_to_p_weights = loops.table array<4xf32: [2.0, 4.0, 1.0, 3.0]>
// CHECK:         vector.store %{{.*}}, %x_to_p_sums[%{{.*}}] : memref<8xf32>, vector<2xf32>
// CHECK:         vector.store %{{.*}}, %x_to_p_sums[%{{.*}}] : memref<8xf32>, vector<2xf32>
// CHECK:         memref.load %p_positions
// CHECK-NOT:   neuron.
neuron.network @conv dt 1.0 {
  neuron.input @x : spikes<1x1x3>
  neuron.population @p : real<2x1x2> = #neuron.sum
  neuron.projection @x -> @p conv<array<2x1x1x2xf32: [1, 2, 3, 4]> over 1x1x3>
  neuron.output "y" = @p : <2x1x2>
}
