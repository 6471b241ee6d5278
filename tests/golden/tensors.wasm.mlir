builtin.module {
  nmc.target {name = "wasm"}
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
    %4 = arith.constant 6 : index
    %5 = arith.constant 3 : index
    %6 = arith.constant 2 : index
    %7 = arith.constant 8 : index
    %8 = arith.constant 5 : index
    %9 = arith.constant 1 : index
    %10 = arith.constant 4 : index
    %11 = arith.constant 0 : index
    scf.for %12 = %11 to %10 step %9 {
      %13 = arith.constant 4 : index
      %14 = arith.divui %12, %13 : index
      %15 = arith.constant 4 : index
      %16 = arith.muli %14, %15 : index
      %17 = arith.subi %12, %16 : index
      %18 = arith.constant 0 : index
      %19 = arith.subi %17, %18 : index
      %20 = arith.muli %19, %8 : index
      %21 = arith.addi %11, %20 : index
      %22 = arith.muli %19, %7 : index
      %23 = arith.addi %11, %22 : index
      %24 = arith.constant 0.000000e+00 : f32
      %25 = vector.broadcast %24 : f32 to vector<2xf32>
      %26, %27, %28,
          %29 = scf.for %30 = %11 to %6 step %9
              iter_args(%31 = %25, %32 = %25, %33 = %25, %34 = %25) -> (vector<2xf32>,
                  vector<2xf32>, vector<2xf32>, vector<2xf32>)
              {
        %35 = arith.muli %30, %8 : index
        %36 = arith.addi %21, %35 : index
        %37 = arith.muli %30, %10 : index
        %38 = arith.addi %11, %37 : index
        %39, %40, %41,
            %42 = scf.for %43 = %11 to %6 step %9
                iter_args(%44 = %31, %45 = %32, %46 = %33, %47 = %34) -> (vector<2xf32>,
                    vector<2xf32>, vector<2xf32>, vector<2xf32>)
                {
          %48 = arith.addi %36, %43 : index
          %49 = arith.muli %43, %6 : index
          %50 = arith.addi %38, %49 : index
          %51 = vector.load %0[%50] : memref<8xf32>, vector<2xf32>
          %52 = memref.load %1[%48] : memref<25xf32>
          %53 = vector.broadcast %52 : f32 to vector<2xf32>
          %54 = vector.fma %53, %51, %44 : vector<2xf32>
          %55 = arith.addi %48, %9 : index
          %56 = memref.load %1[%55] : memref<25xf32>
          %57 = vector.broadcast %56 : f32 to vector<2xf32>
          %58 = vector.fma %57, %51, %45 : vector<2xf32>
          %59 = arith.addi %48, %6 : index
          %60 = memref.load %1[%59] : memref<25xf32>
          %61 = vector.broadcast %60 : f32 to vector<2xf32>
          %62 = vector.fma %61, %51, %46 : vector<2xf32>
          %63 = arith.addi %48, %5 : index
          %64 = memref.load %1[%63] : memref<25xf32>
          %65 = vector.broadcast %64 : f32 to vector<2xf32>
          %66 = vector.fma %65, %51, %47 : vector<2xf32>
          scf.yield %54, %58, %62, %66 : vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>
        }
        scf.yield %39, %40, %41, %42 : vector<2xf32>, vector<2xf32>, vector<2xf32>, vector<2xf32>
      }
      vector.store %26, %2[%23] : memref<32xf32>, vector<2xf32>
      %67 = arith.addi %23, %6 : index
      vector.store %27, %2[%67] : memref<32xf32>, vector<2xf32>
      %68 = arith.addi %23, %10 : index
      vector.store %28, %2[%68] : memref<32xf32>, vector<2xf32>
      %69 = arith.addi %23, %4 : index
      vector.store %29, %2[%69] : memref<32xf32>, vector<2xf32>
      scf.for %70 = %11 to %10 step %9 {
        %71 = arith.muli %70, %6 : index
        %72 = arith.addi %23, %71 : index
        scf.for %73 = %11 to %6 step %9 {
          %74 = arith.addi %72, %73 : index
          %75 = arith.addi %11, %73 : index
          %76 = memref.load %2[%74] : memref<32xf32>
          %77 = memref.load %3[%75] : memref<2xf32>
          %78 = arith.addf %76, %77 : f32
          %79 = arith.constant 0.000000e+00 : f32
          %80 = arith.cmpf olt, %78, %79 : f32
          %81 = arith.constant 0.000000e+00 : f32
          %82 = arith.select %80, %81, %78 : f32
          memref.store %82, %2[%74] : memref<32xf32>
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
