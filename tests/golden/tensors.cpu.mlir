builtin.module {
  nmc.target {name = "cpu"}
  nmc.calibration
      {image = #nmc.array<1x1x16xf32:
          [[[0.1, 0.9, -0.4, 0.3, 1.0, 0.0, 0.5, -0.8, 0.2, 0.7, -0.1, 0.6, -1.0, 0.4, 0.8,
              -0.3]]]>}
  func.func @cnn(%image: memref<16xf32>, %scores: memref<2xf32>, %arena: memref<256xi8>) attributes
      {nmc.takes = [{name = "image", shape = [1 : i64, 1 : i64, 4 : i64, 4 : i64]}],
          nmc.gives = [{name = "scores", shape = [1 : i64, 2 : i64]}], nmc.batched}
      {
    %0 = loops.table
        array<16xf32:
            [0.1, 0.9, 0.2, -0.1, -0.3, 0.3, 0.4, 0.2, -0.5, 0.4, 0.6, -0.6, 0.7, 0.5, -0.8, 0.7]>
    %1 = loops.table array<2xf32: [0.1, -0.2]>
    %2 = loops.table array<8xf32: [0.5, -1.0, -0.25, 0.5, 1.0, 0.25, 0.75, 0.125]>
    %3 = arith.constant 0 : index
    %4 = memref.view %arena[%3][] : memref<256xi8> to memref<25xf32>
    func.call @cnn.pad0(%4, %image) : (memref<25xf32>, memref<16xf32>) -> ()
    %5 = arith.constant 128 : index
    %6 = memref.view %arena[%5][] : memref<256xi8> to memref<32xf32>
    func.call
        @cnn.product1(%2, %4, %6, %1) : (memref<8xf32>, memref<25xf32>, memref<32xf32>,
            memref<2xf32>) -> ()
    %7 = arith.constant 0 : index
    %8 = memref.view %arena[%7][] : memref<256xi8> to memref<8xf32>
    func.call @cnn.elementwise2(%8, %6) : (memref<8xf32>, memref<32xf32>) -> ()
    %9 = arith.constant 64 : index
    %10 = memref.view %arena[%9][] : memref<256xi8> to memref<8xf32>
    func.call @cnn.elementwise3(%10, %8) : (memref<8xf32>, memref<8xf32>) -> ()
    func.call @cnn.product4(%0, %10, %scores) : (memref<16xf32>, memref<8xf32>, memref<2xf32>) -> ()
    func.return
  }
  func.func @cnn.pad0(%0: memref<25xf32>, %1: memref<16xf32>) attributes {nmc.kernel} {
    %2 = arith.constant 6 : index
    %3 = arith.constant 5 : index
    %4 = arith.constant 1 : index
    %5 = arith.constant 4 : index
    %6 = arith.constant 0 : index
    scf.for %7 = %6 to %5 step %4 {
      %8 = arith.muli %7, %3 : index
      %9 = arith.addi %6, %8 : index
      %10 = arith.muli %7, %5 : index
      %11 = arith.addi %6, %10 : index
      scf.for %12 = %6 to %5 step %4 {
        %13 = arith.addi %9, %12 : index
        %14 = arith.addi %11, %12 : index
        %15 = memref.load %1[%14] : memref<16xf32>
        %16 = arith.addi %13, %2 : index
        memref.store %15, %0[%16] : memref<25xf32>
      }
    }
    scf.for %17 = %6 to %3 step %4 {
      %18 = arith.addi %6, %17 : index
      %19 = arith.constant 0.000000e+00 : f32
      memref.store %19, %0[%18] : memref<25xf32>
    }
    scf.for %20 = %6 to %5 step %4 {
      %21 = arith.muli %20, %3 : index
      %22 = arith.addi %6, %21 : index
      %23 = arith.constant 0.000000e+00 : f32
      %24 = arith.addi %22, %3 : index
      memref.store %23, %0[%24] : memref<25xf32>
    }
    func.return
  }
  func.func
      @cnn.product1(%0: memref<8xf32>, %1: memref<25xf32>, %2: memref<32xf32>, %3: memref<2xf32>)
      attributes {nmc.kernel} {
    %4 = arith.constant 14 : index
    %5 = arith.constant 12 : index
    %6 = arith.constant 8 : index
    %7 = arith.constant 7 : index
    %8 = arith.constant 6 : index
    %9 = arith.constant 3 : index
    %10 = arith.constant 4 : index
    %11 = arith.constant 5 : index
    %12 = arith.constant 16 : index
    %13 = arith.constant 10 : index
    %14 = arith.constant 1 : index
    %15 = arith.constant 2 : index
    %16 = arith.constant 0 : index
    scf.for %17 = %16 to %15 step %14 {
      %18 = arith.constant 2 : index
      %19 = arith.divui %17, %18 : index
      %20 = arith.constant 2 : index
      %21 = arith.muli %19, %20 : index
      %22 = arith.subi %17, %21 : index
      %23 = arith.constant 0 : index
      %24 = arith.subi %22, %23 : index
      %25 = arith.muli %24, %13 : index
      %26 = arith.addi %16, %25 : index
      %27 = arith.muli %24, %12 : index
      %28 = arith.addi %16, %27 : index
      %29 = arith.constant 0.000000e+00 : f32
      %30 = vector.broadcast %29 : f32 to vector<2xf32>
      %31, %32, %33, %34, %35, %36, %37,
          %38 = scf.for %39 = %16 to %15 step %14
              iter_args(%40 = %30, %41 = %30, %42 = %30, %43 = %30, %44 = %30, %45 = %30, %46 = %30,
                  %47 = %30) -> (vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>,
                  vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>)
              {
        %48 = arith.muli %39, %11 : index
        %49 = arith.addi %26, %48 : index
        %50 = arith.muli %39, %10 : index
        %51 = arith.addi %16, %50 : index
        %52, %53, %54, %55, %56, %57, %58,
            %59 = scf.for %60 = %16 to %15 step %14
                iter_args(%61 = %40, %62 = %41, %63 = %42, %64 = %43, %65 = %44, %66 = %45,
                    %67 = %46, %68 = %47) -> (vector<2xf32>, vector<2xf32>, vector<2xf32>,
                    vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>)
                {
          %69 = arith.addi %49, %60 : index
          %70 = arith.muli %60, %15 : index
          %71 = arith.addi %51, %70 : index
          %72 = vector.load %0[%71] : memref<8xf32>, vector<2xf32>
          %73 = memref.load %1[%69] : memref<25xf32>
          %74 = vector.broadcast %73 : f32 to vector<2xf32>
          %75 = vector.fma %74, %72, %61 : vector<2xf32>
          %76 = arith.addi %69, %14 : index
          %77 = memref.load %1[%76] : memref<25xf32>
          %78 = vector.broadcast %77 : f32 to vector<2xf32>
          %79 = vector.fma %78, %72, %62 : vector<2xf32>
          %80 = arith.addi %69, %15 : index
          %81 = memref.load %1[%80] : memref<25xf32>
          %82 = vector.broadcast %81 : f32 to vector<2xf32>
          %83 = vector.fma %82, %72, %63 : vector<2xf32>
          %84 = arith.addi %69, %9 : index
          %85 = memref.load %1[%84] : memref<25xf32>
          %86 = vector.broadcast %85 : f32 to vector<2xf32>
          %87 = vector.fma %86, %72, %64 : vector<2xf32>
          %88 = arith.addi %69, %11 : index
          %89 = memref.load %1[%88] : memref<25xf32>
          %90 = vector.broadcast %89 : f32 to vector<2xf32>
          %91 = vector.fma %90, %72, %65 : vector<2xf32>
          %92 = arith.addi %69, %8 : index
          %93 = memref.load %1[%92] : memref<25xf32>
          %94 = vector.broadcast %93 : f32 to vector<2xf32>
          %95 = vector.fma %94, %72, %66 : vector<2xf32>
          %96 = arith.addi %69, %7 : index
          %97 = memref.load %1[%96] : memref<25xf32>
          %98 = vector.broadcast %97 : f32 to vector<2xf32>
          %99 = vector.fma %98, %72, %67 : vector<2xf32>
          %100 = arith.addi %69, %6 : index
          %101 = memref.load %1[%100] : memref<25xf32>
          %102 = vector.broadcast %101 : f32 to vector<2xf32>
          %103 = vector.fma %102, %72, %68 : vector<2xf32>
          scf.yield %75, %79, %83, %87, %91, %95, %99, %103 : vector<2xf32>, vector<2xf32>,
              vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>,
              vector<2xf32>
        }
        scf.yield %52, %53, %54, %55, %56, %57, %58, %59 : vector<2xf32>, vector<2xf32>,
            vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>
      }
      vector.store %31, %2[%28] : memref<32xf32>, vector<2xf32>
      %104 = arith.addi %28, %15 : index
      vector.store %32, %2[%104] : memref<32xf32>, vector<2xf32>
      %105 = arith.addi %28, %10 : index
      vector.store %33, %2[%105] : memref<32xf32>, vector<2xf32>
      %106 = arith.addi %28, %8 : index
      vector.store %34, %2[%106] : memref<32xf32>, vector<2xf32>
      %107 = arith.addi %28, %6 : index
      vector.store %35, %2[%107] : memref<32xf32>, vector<2xf32>
      %108 = arith.addi %28, %13 : index
      vector.store %36, %2[%108] : memref<32xf32>, vector<2xf32>
      %109 = arith.addi %28, %5 : index
      vector.store %37, %2[%109] : memref<32xf32>, vector<2xf32>
      %110 = arith.addi %28, %4 : index
      vector.store %38, %2[%110] : memref<32xf32>, vector<2xf32>
      scf.for %111 = %16 to %6 step %14 {
        %112 = arith.muli %111, %15 : index
        %113 = arith.addi %28, %112 : index
        scf.for %114 = %16 to %15 step %14 {
          %115 = arith.addi %113, %114 : index
          %116 = arith.addi %16, %114 : index
          %117 = memref.load %2[%115] : memref<32xf32>
          %118 = memref.load %3[%116] : memref<2xf32>
          %119 = arith.addf %117, %118 : f32
          %120 = arith.constant 0.000000e+00 : f32
          %121 = arith.cmpf olt, %119, %120 : f32
          %122 = arith.constant 0.000000e+00 : f32
          %123 = arith.select %121, %122, %119 : f32
          memref.store %123, %2[%115] : memref<32xf32>
        }
      }
    }
    func.return
  }
  func.func @cnn.elementwise2(%0: memref<8xf32>, %1: memref<32xf32>) attributes {nmc.kernel} {
    %2 = arith.constant 10 : index
    %3 = arith.constant 8 : index
    %4 = arith.constant 16 : index
    %5 = arith.constant 4 : index
    %6 = arith.constant 1 : index
    %7 = arith.constant 2 : index
    %8 = arith.constant 0 : index
    scf.for %9 = %8 to %7 step %6 {
      %10 = arith.muli %9, %5 : index
      %11 = arith.addi %8, %10 : index
      %12 = arith.muli %9, %4 : index
      %13 = arith.addi %8, %12 : index
      scf.for %14 = %8 to %7 step %6 {
        %15 = arith.muli %14, %7 : index
        %16 = arith.addi %11, %15 : index
        %17 = arith.muli %14, %5 : index
        %18 = arith.addi %13, %17 : index
        scf.for %19 = %8 to %7 step %6 {
          %20 = arith.addi %16, %19 : index
          %21 = arith.addi %18, %19 : index
          %22 = memref.load %1[%21] : memref<32xf32>
          %23 = arith.addi %21, %7 : index
          %24 = memref.load %1[%23] : memref<32xf32>
          %25 = arith.addi %21, %3 : index
          %26 = memref.load %1[%25] : memref<32xf32>
          %27 = arith.addi %21, %2 : index
          %28 = memref.load %1[%27] : memref<32xf32>
          %29 = arith.maximumf %22, %24 : f32
          %30 = arith.maximumf %29, %26 : f32
          %31 = arith.maximumf %30, %28 : f32
          memref.store %31, %0[%20] : memref<8xf32>
        }
      }
    }
    func.return
  }
  func.func @cnn.elementwise3(%0: memref<8xf32>, %1: memref<8xf32>) attributes {nmc.kernel} {
    %2 = arith.constant 4 : index
    %3 = arith.constant 1 : index
    %4 = arith.constant 2 : index
    %5 = arith.constant 0 : index
    scf.for %6 = %5 to %4 step %3 {
      %7 = arith.muli %6, %2 : index
      %8 = arith.addi %5, %7 : index
      %9 = arith.addi %5, %6 : index
      scf.for %10 = %5 to %2 step %3 {
        %11 = arith.addi %8, %10 : index
        %12 = arith.muli %10, %4 : index
        %13 = arith.addi %9, %12 : index
        %14 = memref.load %1[%13] : memref<8xf32>
        memref.store %14, %0[%11] : memref<8xf32>
      }
    }
    func.return
  }
  func.func @cnn.product4(%0: memref<16xf32>, %1: memref<8xf32>, %2: memref<2xf32>) attributes
      {nmc.kernel} {
    %3 = arith.constant 2 : index
    %4 = arith.constant 8 : index
    %5 = arith.constant 1 : index
    %6 = arith.constant 0 : index
    scf.for %7 = %6 to %5 step %5 {
      %8 = arith.constant 1 : index
      %9 = arith.divui %7, %8 : index
      %10 = arith.constant 1 : index
      %11 = arith.muli %9, %10 : index
      %12 = arith.subi %7, %11 : index
      %13 = arith.constant 0 : index
      %14 = arith.subi %12, %13 : index
      %15 = arith.constant 0.000000e+00 : f32
      %16 = vector.broadcast %15 : f32 to vector<2xf32>
      %17 = scf.for %18 = %6 to %4 step %5 iter_args(%19 = %16) -> (vector<2xf32>) {
        %20 = arith.addi %6, %18 : index
        %21 = arith.muli %18, %3 : index
        %22 = arith.addi %6, %21 : index
        %23 = vector.load %0[%22] : memref<16xf32>, vector<2xf32>
        %24 = memref.load %1[%20] : memref<8xf32>
        %25 = vector.broadcast %24 : f32 to vector<2xf32>
        %26 = vector.fma %25, %23, %19 : vector<2xf32>
        scf.yield %26 : vector<2xf32>
      }
      vector.store %17, %2[%6] : memref<2xf32>, vector<2xf32>
    }
    func.return
  }
}
