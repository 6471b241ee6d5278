builtin.module {
  nmc.target {name = "wasm"}
  func.func
      @branches(%first: index, %ticks: index, %steps: index, %input_bytes: memref<?xi8>,
          %input_floats: memref<?xf32>, %input_in_bytes: index, %output: memref<?xf32>,
          %input_counts: memref<3xi32>, %input_not_ones: memref<3xi32>,
          %features_counts: memref<1xi32>, %classes_counts: memref<2xi32>,
          %input_to_features_sums: memref<32xf32>, %features_voltage: memref<8xf32>,
          %features_active: memref<64xi8>, %features_to_classes_sums: memref<2xf32>,
          %classes_current: memref<2xf32>, %classes_voltage: memref<2xf32>,
          %classes_active: memref<64xi8>, %input_events: memref<39xi32>,
          %input_values: memref<39xf32>, %features_events: memref<12xi32>,
          %classes_events: memref<12xi32>, %classes_to_classes_sums: memref<4xf32>,
          %input_to_classes_sums: memref<4xf32>)
      attributes
      {loops.inputs = [{name = "input", shape = [1 : i64, 3 : i64, 3 : i64]}],
          loops.outputs = [{name = "output", shape = [2 : i64], range = [0 : i64, 1 : i64]}],
          loops.zeroed = 11 : i64}
      {
    %input_to_classes_weights = loops.table
        array<36xf32:
            [0.11, -0.07, 0.0, 0.0, 0.11, -0.07, 0.0, 0.0, 0.11, -0.07, 0.0, 0.0, 0.11, -0.07, 0.0,
                0.0, 0.11, -0.07, 0.0, 0.0, 0.11, -0.07, 0.0, 0.0, 0.11, -0.07, 0.0, 0.0, 0.11,
                -0.07, 0.0, 0.0, 0.11, -0.07, 0.0, 0.0]>
    %classes_to_classes_weights = loops.table
        array<8xf32: [0.0, -0.3, 0.0, 0.0, -0.4, 0.0, 0.0, 0.0]>
    %features_to_classes_weights = loops.table
        array<8xf32: [0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25, 0.25]>
    %features_to_classes_places = loops.table array<8xi32: [0, 0, 0, 1, 0, 2, 0, 3]>
    %input_to_features_weights = loops.table
        array<8xf32: [0.2, 0.1, 0.45, -0.35, -0.1, 0.15, 0.3, 0.7]>
    %input_to_features_places = loops.table
        array<18xi32: [0, 0, 2, 0, 4, 0, 8, 0, 10, 0, 12, 0, 16, 0, 18, 0, 20, 0]>
    %0 = arith.constant 0 : index
    %1 = arith.constant 1 : index
    scf.for %2 = %0 to %ticks step %1 {
      %3 = arith.addi %first, %2 : index
      %4 = arith.constant 3 : index
      %5 = arith.addi %3, %4 : index
      %6 = arith.constant 3 : index
      %7 = arith.remui %5, %6 : index
      %8 = arith.constant 13 : index
      %9 = arith.muli %7, %8 : index
      %10 = arith.cmpi slt, %2, %steps : index
      scf.if %10 {
        %11 = arith.constant 0 : index
        %12 = arith.cmpi ne, %input_in_bytes, %11 : index
        scf.if %12 {
          %13 = arith.constant 9 : index
          %14 = arith.muli %2, %13 : index
          %15 = arith.constant 0 : index
          %16 = arith.addi %14, %15 : index
          %17 = vector.load %input_bytes[%16] : memref<?xi8>, vector<9xi8>
          %18 = loops.nonzero %17 : vector<9xi8>
          %19 = arith.constant 0 : i64
          %20 = arith.shrsi %18, %19 : i64
          %21 = arith.constant 511 : i64
          %22 = arith.andi %20, %21 : i64
          %23 = arith.constant 0 : index
          %24 = math.ctpop %22 : i64
          %25 = arith.index_cast %24 : i64 to index
          %26 = arith.addi %9, %25 : index
          %27 = arith.constant 0 : index
          %28 = arith.addi %9, %27 : index
          %29 = math.cttz %22 : i64
          %30 = arith.index_cast %29 : i64 to index
          %31 = arith.addi %23, %30 : index
          %32 = arith.index_cast %31 : index to i32
          memref.store %32, %input_events[%28] : memref<39xi32>
          %33 = arith.constant 1 : i64
          %34 = arith.subi %22, %33 : i64
          %35 = arith.andi %22, %34 : i64
          %36 = arith.constant 1 : index
          %37 = arith.addi %9, %36 : index
          %38 = math.cttz %35 : i64
          %39 = arith.index_cast %38 : i64 to index
          %40 = arith.addi %23, %39 : index
          %41 = arith.index_cast %40 : index to i32
          memref.store %41, %input_events[%37] : memref<39xi32>
          %42 = arith.constant 1 : i64
          %43 = arith.subi %35, %42 : i64
          %44 = arith.andi %35, %43 : i64
          %45 = arith.constant 2 : index
          %46 = arith.addi %9, %45 : index
          %47 = math.cttz %44 : i64
          %48 = arith.index_cast %47 : i64 to index
          %49 = arith.addi %23, %48 : index
          %50 = arith.index_cast %49 : index to i32
          memref.store %50, %input_events[%46] : memref<39xi32>
          %51 = arith.constant 1 : i64
          %52 = arith.subi %44, %51 : i64
          %53 = arith.andi %44, %52 : i64
          %54 = arith.constant 3 : index
          %55 = arith.addi %9, %54 : index
          %56 = math.cttz %53 : i64
          %57 = arith.index_cast %56 : i64 to index
          %58 = arith.addi %23, %57 : index
          %59 = arith.index_cast %58 : index to i32
          memref.store %59, %input_events[%55] : memref<39xi32>
          %60 = arith.constant 1 : i64
          %61 = arith.subi %53, %60 : i64
          %62 = arith.andi %53, %61 : i64
          %63 = arith.constant 4 : index
          %64 = arith.addi %9, %63 : index
          %65 = arith.constant 1 : index
          %66 = scf.for %67 = %64 to %26 step %65 iter_args(%68 = %62) -> (i64) {
            %69 = math.cttz %68 : i64
            %70 = arith.index_cast %69 : i64 to index
            %71 = arith.addi %23, %70 : index
            %72 = arith.index_cast %71 : index to i32
            memref.store %72, %input_events[%67] : memref<39xi32>
            %73 = arith.constant 1 : i64
            %74 = arith.subi %68, %73 : i64
            %75 = arith.andi %68, %74 : i64
            scf.yield %75 : i64
          }
          %76 = arith.subi %26, %9 : index
          %77 = arith.index_cast %76 : index to i32
          memref.store %77, %input_counts[%7] : memref<3xi32>
          %78 = arith.constant 0 : i32
          %79 = arith.constant 1 : index
          %80 = scf.for %81 = %9 to %26 step %79 iter_args(%82 = %78) -> (i32) {
            %83 = memref.load %input_events[%81] : memref<39xi32>
            %84 = arith.index_cast %83 : i32 to index
            %85 = arith.addi %14, %84 : index
            %86 = memref.load %input_bytes[%85] : memref<?xi8>
            %87 = arith.uitofp %86 : i8 to f32
            memref.store %87, %input_values[%81] : memref<39xf32>
            %88 = arith.constant 1 : i8
            %89 = arith.cmpi ne, %86, %88 : i8
            %90 = arith.extui %89 : i1 to i32
            %91 = arith.ori %82, %90 : i32
            scf.yield %91 : i32
          }
          memref.store %80, %input_not_ones[%7] : memref<3xi32>
        } else {
          %92 = arith.constant 9 : index
          %93 = arith.muli %2, %92 : index
          %94 = arith.constant 0 : index
          %95 = arith.addi %93, %94 : index
          %96 = vector.load %input_floats[%95] : memref<?xf32>, vector<9xf32>
          %97 = loops.nonzero %96 : vector<9xf32>
          %98 = arith.constant 0 : i64
          %99 = arith.shrsi %97, %98 : i64
          %100 = arith.constant 511 : i64
          %101 = arith.andi %99, %100 : i64
          %102 = arith.constant 0 : index
          %103 = math.ctpop %101 : i64
          %104 = arith.index_cast %103 : i64 to index
          %105 = arith.addi %9, %104 : index
          %106 = arith.constant 0 : index
          %107 = arith.addi %9, %106 : index
          %108 = math.cttz %101 : i64
          %109 = arith.index_cast %108 : i64 to index
          %110 = arith.addi %102, %109 : index
          %111 = arith.index_cast %110 : index to i32
          memref.store %111, %input_events[%107] : memref<39xi32>
          %112 = arith.constant 1 : i64
          %113 = arith.subi %101, %112 : i64
          %114 = arith.andi %101, %113 : i64
          %115 = arith.constant 1 : index
          %116 = arith.addi %9, %115 : index
          %117 = math.cttz %114 : i64
          %118 = arith.index_cast %117 : i64 to index
          %119 = arith.addi %102, %118 : index
          %120 = arith.index_cast %119 : index to i32
          memref.store %120, %input_events[%116] : memref<39xi32>
          %121 = arith.constant 1 : i64
          %122 = arith.subi %114, %121 : i64
          %123 = arith.andi %114, %122 : i64
          %124 = arith.constant 2 : index
          %125 = arith.addi %9, %124 : index
          %126 = math.cttz %123 : i64
          %127 = arith.index_cast %126 : i64 to index
          %128 = arith.addi %102, %127 : index
          %129 = arith.index_cast %128 : index to i32
          memref.store %129, %input_events[%125] : memref<39xi32>
          %130 = arith.constant 1 : i64
          %131 = arith.subi %123, %130 : i64
          %132 = arith.andi %123, %131 : i64
          %133 = arith.constant 3 : index
          %134 = arith.addi %9, %133 : index
          %135 = math.cttz %132 : i64
          %136 = arith.index_cast %135 : i64 to index
          %137 = arith.addi %102, %136 : index
          %138 = arith.index_cast %137 : index to i32
          memref.store %138, %input_events[%134] : memref<39xi32>
          %139 = arith.constant 1 : i64
          %140 = arith.subi %132, %139 : i64
          %141 = arith.andi %132, %140 : i64
          %142 = arith.constant 4 : index
          %143 = arith.addi %9, %142 : index
          %144 = arith.constant 1 : index
          %145 = scf.for %146 = %143 to %105 step %144 iter_args(%147 = %141) -> (i64) {
            %148 = math.cttz %147 : i64
            %149 = arith.index_cast %148 : i64 to index
            %150 = arith.addi %102, %149 : index
            %151 = arith.index_cast %150 : index to i32
            memref.store %151, %input_events[%146] : memref<39xi32>
            %152 = arith.constant 1 : i64
            %153 = arith.subi %147, %152 : i64
            %154 = arith.andi %147, %153 : i64
            scf.yield %154 : i64
          }
          %155 = arith.subi %105, %9 : index
          %156 = arith.index_cast %155 : index to i32
          memref.store %156, %input_counts[%7] : memref<3xi32>
          %157 = arith.constant 0 : i32
          %158 = arith.constant 1 : index
          %159 = scf.for %160 = %9 to %105 step %158 iter_args(%161 = %157) -> (i32) {
            %162 = memref.load %input_events[%160] : memref<39xi32>
            %163 = arith.index_cast %162 : i32 to index
            %164 = arith.addi %93, %163 : index
            %165 = memref.load %input_floats[%164] : memref<?xf32>
            memref.store %165, %input_values[%160] : memref<39xf32>
            %166 = arith.constant 1.000000e+00 : f32
            %167 = arith.cmpf une, %165, %166 : f32
            %168 = arith.extui %167 : i1 to i32
            %169 = arith.ori %161, %168 : i32
            scf.yield %169 : i32
          }
          memref.store %159, %input_not_ones[%7] : memref<3xi32>
        }
      } else {
        %170 = arith.subi %9, %9 : index
        %171 = arith.index_cast %170 : index to i32
        memref.store %171, %input_counts[%7] : memref<3xi32>
      }
      %172 = arith.addi %first, %2 : index
      %173 = arith.constant 0 : index
      %174 = arith.constant 12 : index
      %175 = arith.muli %173, %174 : index
      %176 = arith.addi %first, %2 : index
      %177 = arith.constant 3 : index
      %178 = arith.addi %176, %177 : index
      %179 = arith.constant 3 : index
      %180 = arith.remui %178, %179 : index
      %181 = arith.constant 13 : index
      %182 = arith.muli %180, %181 : index
      %183 = memref.load %input_counts[%180] : memref<3xi32>
      %184 = arith.index_cast %183 : i32 to index
      %185 = arith.addi %182, %184 : index
      %186 = memref.load %input_not_ones[%180] : memref<3xi32>
      %187 = arith.constant 0 : i32
      %188 = arith.cmpi eq, %186, %187 : i32
      %189 = arith.constant 1 : index
      scf.for %190 = %182 to %185 step %189 {
        %191 = memref.load %input_events[%190] : memref<39xi32>
        %192 = arith.index_cast %191 : i32 to index
        %193 = arith.constant 9 : index
        %194 = arith.divui %192, %193 : index
        %195 = arith.constant 9 : index
        %196 = arith.muli %194, %195 : index
        %197 = arith.subi %192, %196 : index
        %198 = memref.load %input_values[%190] : memref<39xf32>
        %199 = arith.constant 2 : index
        %200 = arith.muli %197, %199 : index
        %201 = memref.load %input_to_features_places[%200] : memref<18xi32>
        %202 = arith.index_cast %201 : i32 to index
        %203 = arith.constant 2 : index
        %204 = arith.muli %197, %203 : index
        %205 = arith.constant 1 : index
        %206 = arith.addi %204, %205 : index
        %207 = memref.load %input_to_features_places[%206] : memref<18xi32>
        %208 = arith.index_cast %207 : i32 to index
        %209 = arith.constant 8 : index
        %210 = arith.muli %194, %209 : index
        %211 = arith.addi %208, %210 : index
        %212 = arith.constant 0 : index
        %213 = arith.addi %202, %212 : index
        %214 = arith.constant 0 : index
        %215 = arith.addi %211, %214 : index
        %216 = vector.load %input_to_features_weights[%215] : memref<8xf32>, vector<2xf32>
        %217 = vector.broadcast %198 : f32 to vector<2xf32>
        %218 = arith.mulf %216, %217 : vector<2xf32>
        %219 = vector.load %input_to_features_sums[%213] : memref<32xf32>, vector<2xf32>
        %220 = arith.addf %219, %218 : vector<2xf32>
        vector.store %220, %input_to_features_sums[%213] : memref<32xf32>, vector<2xf32>
        %221 = arith.constant 2 : index
        %222 = arith.addi %202, %221 : index
        %223 = arith.constant 2 : index
        %224 = arith.addi %211, %223 : index
        %225 = vector.load %input_to_features_weights[%224] : memref<8xf32>, vector<2xf32>
        %226 = vector.broadcast %198 : f32 to vector<2xf32>
        %227 = arith.mulf %225, %226 : vector<2xf32>
        %228 = vector.load %input_to_features_sums[%222] : memref<32xf32>, vector<2xf32>
        %229 = arith.addf %228, %227 : vector<2xf32>
        vector.store %229, %input_to_features_sums[%222] : memref<32xf32>, vector<2xf32>
        %230 = arith.constant 8 : index
        %231 = arith.addi %202, %230 : index
        %232 = arith.constant 4 : index
        %233 = arith.addi %211, %232 : index
        %234 = vector.load %input_to_features_weights[%233] : memref<8xf32>, vector<2xf32>
        %235 = vector.broadcast %198 : f32 to vector<2xf32>
        %236 = arith.mulf %234, %235 : vector<2xf32>
        %237 = vector.load %input_to_features_sums[%231] : memref<32xf32>, vector<2xf32>
        %238 = arith.addf %237, %236 : vector<2xf32>
        vector.store %238, %input_to_features_sums[%231] : memref<32xf32>, vector<2xf32>
        %239 = arith.constant 10 : index
        %240 = arith.addi %202, %239 : index
        %241 = arith.constant 6 : index
        %242 = arith.addi %211, %241 : index
        %243 = vector.load %input_to_features_weights[%242] : memref<8xf32>, vector<2xf32>
        %244 = vector.broadcast %198 : f32 to vector<2xf32>
        %245 = arith.mulf %243, %244 : vector<2xf32>
        %246 = vector.load %input_to_features_sums[%240] : memref<32xf32>, vector<2xf32>
        %247 = arith.addf %246, %245 : vector<2xf32>
        vector.store %247, %input_to_features_sums[%240] : memref<32xf32>, vector<2xf32>
      }
      %248 = arith.constant 0 : index
      %249 = arith.constant 2 : index
      %250 = arith.constant 1 : index
      scf.for %251 = %248 to %249 step %250 {
        %252 = arith.constant 0 : index
        %253 = arith.constant 4 : index
        %254 = arith.constant 1 : index
        scf.for %255 = %252 to %253 step %254 {
          %256 = arith.constant 4 : index
          %257 = arith.muli %251, %256 : index
          %258 = arith.addi %257, %255 : index
          %259 = arith.constant 8 : index
          %260 = arith.muli %251, %259 : index
          %261 = arith.addi %260, %255 : index
          %262 = arith.constant 10 : index
          %263 = arith.addi %261, %262 : index
          %264 = memref.load %input_to_features_sums[%263] : memref<32xf32>
          %265 = arith.constant 0.000000e+00 : f32
          memref.store %265, %input_to_features_sums[%263] : memref<32xf32>
          %266 = memref.load %features_voltage[%258] : memref<8xf32>
          %267 = arith.constant 9.000000e-01 : f32
          %268 = arith.constant 1.000000e+00 : f32
          %269 = arith.mulf %266, %267 : f32
          %270 = arith.addf %269, %264 : f32
          %271 = arith.cmpf ogt, %270, %268 : f32
          %272 = arith.subf %270, %268 : f32
          %273 = arith.select %271, %272, %270 : f32
          %274 = arith.constant 0.000000e+00 : f32
          %275 = arith.select %271, %274, %270 : f32
          memref.store %275, %features_voltage[%258] : memref<8xf32>
          %276 = arith.extui %271 : i1 to i8
          memref.store %276, %features_active[%258] : memref<64xi8>
        }
      }
      %277 = arith.constant 0 : index
      %278 = arith.constant 0 : index
      %279 = arith.constant 64 : index
      %280 = arith.constant 64 : index
      %281 = scf.for %282 = %278 to %279 step %280 iter_args(%283 = %175) -> (index) {
        %284 = arith.addi %277, %282 : index
        %285 = vector.load %features_active[%284] : memref<64xi8>, vector<64xi8>
        %286 = loops.nonzero %285 : vector<64xi8>
        %287 = math.ctpop %286 : i64
        %288 = arith.index_cast %287 : i64 to index
        %289 = arith.addi %283, %288 : index
        %290 = arith.constant 0 : index
        %291 = arith.addi %283, %290 : index
        %292 = math.cttz %286 : i64
        %293 = arith.index_cast %292 : i64 to index
        %294 = arith.addi %282, %293 : index
        %295 = arith.index_cast %294 : index to i32
        memref.store %295, %features_events[%291] : memref<12xi32>
        %296 = arith.constant 1 : i64
        %297 = arith.subi %286, %296 : i64
        %298 = arith.andi %286, %297 : i64
        %299 = arith.constant 1 : index
        %300 = arith.addi %283, %299 : index
        %301 = math.cttz %298 : i64
        %302 = arith.index_cast %301 : i64 to index
        %303 = arith.addi %282, %302 : index
        %304 = arith.index_cast %303 : index to i32
        memref.store %304, %features_events[%300] : memref<12xi32>
        %305 = arith.constant 1 : i64
        %306 = arith.subi %298, %305 : i64
        %307 = arith.andi %298, %306 : i64
        %308 = arith.constant 2 : index
        %309 = arith.addi %283, %308 : index
        %310 = math.cttz %307 : i64
        %311 = arith.index_cast %310 : i64 to index
        %312 = arith.addi %282, %311 : index
        %313 = arith.index_cast %312 : index to i32
        memref.store %313, %features_events[%309] : memref<12xi32>
        %314 = arith.constant 1 : i64
        %315 = arith.subi %307, %314 : i64
        %316 = arith.andi %307, %315 : i64
        %317 = arith.constant 3 : index
        %318 = arith.addi %283, %317 : index
        %319 = math.cttz %316 : i64
        %320 = arith.index_cast %319 : i64 to index
        %321 = arith.addi %282, %320 : index
        %322 = arith.index_cast %321 : index to i32
        memref.store %322, %features_events[%318] : memref<12xi32>
        %323 = arith.constant 1 : i64
        %324 = arith.subi %316, %323 : i64
        %325 = arith.andi %316, %324 : i64
        %326 = arith.constant 4 : index
        %327 = arith.addi %283, %326 : index
        %328 = arith.constant 1 : index
        %329 = scf.for %330 = %327 to %289 step %328 iter_args(%331 = %325) -> (i64) {
          %332 = math.cttz %331 : i64
          %333 = arith.index_cast %332 : i64 to index
          %334 = arith.addi %282, %333 : index
          %335 = arith.index_cast %334 : index to i32
          memref.store %335, %features_events[%330] : memref<12xi32>
          %336 = arith.constant 1 : i64
          %337 = arith.subi %331, %336 : i64
          %338 = arith.andi %331, %337 : i64
          scf.yield %338 : i64
        }
        scf.yield %289 : index
      }
      %339 = arith.subi %281, %175 : index
      %340 = arith.index_cast %339 : index to i32
      memref.store %340, %features_counts[%173] : memref<1xi32>
      %341 = arith.addi %first, %2 : index
      %342 = arith.constant 2 : index
      %343 = arith.addi %341, %342 : index
      %344 = arith.constant 2 : index
      %345 = arith.remui %343, %344 : index
      %346 = arith.constant 6 : index
      %347 = arith.muli %345, %346 : index
      %348 = arith.constant 2 : index
      %349 = arith.muli %2, %348 : index
      %350 = arith.addi %first, %2 : index
      %351 = arith.constant 0 : index
      %352 = arith.constant 12 : index
      %353 = arith.muli %351, %352 : index
      %354 = memref.load %features_counts[%351] : memref<1xi32>
      %355 = arith.index_cast %354 : i32 to index
      %356 = arith.addi %353, %355 : index
      %357 = arith.constant 1 : index
      scf.for %358 = %353 to %356 step %357 {
        %359 = memref.load %features_events[%358] : memref<12xi32>
        %360 = arith.index_cast %359 : i32 to index
        %361 = arith.constant 2 : index
        %362 = arith.divui %360, %361 : index
        %363 = arith.constant 2 : index
        %364 = arith.muli %362, %363 : index
        %365 = arith.subi %360, %364 : index
        %366 = arith.constant 2 : index
        %367 = arith.muli %362, %366 : index
        %368 = memref.load %features_to_classes_places[%367] : memref<8xi32>
        %369 = arith.index_cast %368 : i32 to index
        %370 = arith.constant 2 : index
        %371 = arith.muli %362, %370 : index
        %372 = arith.constant 1 : index
        %373 = arith.addi %371, %372 : index
        %374 = memref.load %features_to_classes_places[%373] : memref<8xi32>
        %375 = arith.index_cast %374 : i32 to index
        %376 = arith.constant 4 : index
        %377 = arith.muli %365, %376 : index
        %378 = arith.addi %375, %377 : index
        %379 = arith.constant 1 : index
        %380 = arith.divui %365, %379 : index
        %381 = arith.constant 1 : index
        %382 = arith.muli %380, %381 : index
        %383 = arith.subi %365, %382 : index
        %384 = arith.constant 1 : index
        %385 = arith.muli %380, %384 : index
        %386 = arith.addi %369, %385 : index
        %387 = arith.constant 0 : index
        %388 = arith.addi %386, %387 : index
        %389 = arith.constant 0 : index
        %390 = arith.addi %378, %389 : index
        %391 = vector.load %features_to_classes_weights[%390] : memref<8xf32>, vector<1xf32>
        %392 = vector.load %features_to_classes_sums[%388] : memref<2xf32>, vector<1xf32>
        %393 = arith.addf %392, %391 : vector<1xf32>
        vector.store %393, %features_to_classes_sums[%388] : memref<2xf32>, vector<1xf32>
      }
      %394 = arith.addi %first, %2 : index
      %395 = arith.constant 1 : index
      %396 = arith.addi %394, %395 : index
      %397 = arith.constant 2 : index
      %398 = arith.remui %396, %397 : index
      %399 = arith.constant 6 : index
      %400 = arith.muli %398, %399 : index
      %401 = memref.load %classes_counts[%398] : memref<2xi32>
      %402 = arith.index_cast %401 : i32 to index
      %403 = arith.addi %400, %402 : index
      %404 = arith.constant 0 : index
      %405 = arith.constant 0.000000e+00 : f32
      %406 = vector.broadcast %405 : f32 to vector<4xf32>
      %407 = arith.constant 1 : index
      %408 = scf.for %409 = %400 to %403 step %407 iter_args(%410 = %406) -> (vector<4xf32>) {
        %411 = memref.load %classes_events[%409] : memref<12xi32>
        %412 = arith.index_cast %411 : i32 to index
        %413 = arith.constant 4 : index
        %414 = arith.muli %412, %413 : index
        %415 = arith.addi %414, %404 : index
        %416 = arith.constant 0 : index
        %417 = arith.addi %415, %416 : index
        %418 = vector.load %classes_to_classes_weights[%417] : memref<8xf32>, vector<4xf32>
        %419 = arith.addf %410, %418 : vector<4xf32>
        scf.yield %419 : vector<4xf32>
      }
      %420 = arith.constant 0 : index
      %421 = arith.addi %404, %420 : index
      vector.store %408, %classes_to_classes_sums[%421] : memref<4xf32>, vector<4xf32>
      %422 = arith.addi %first, %2 : index
      %423 = arith.constant 1 : index
      %424 = arith.addi %422, %423 : index
      %425 = arith.constant 3 : index
      %426 = arith.remui %424, %425 : index
      %427 = arith.constant 13 : index
      %428 = arith.muli %426, %427 : index
      %429 = memref.load %input_counts[%426] : memref<3xi32>
      %430 = arith.index_cast %429 : i32 to index
      %431 = arith.addi %428, %430 : index
      %432 = memref.load %input_not_ones[%426] : memref<3xi32>
      %433 = arith.constant 0 : i32
      %434 = arith.cmpi eq, %432, %433 : i32
      %435 = arith.constant 0 : index
      %436 = arith.constant 0.000000e+00 : f32
      %437 = vector.broadcast %436 : f32 to vector<4xf32>
      %438 = arith.constant 1 : index
      %439 = scf.for %440 = %428 to %431 step %438 iter_args(%441 = %437) -> (vector<4xf32>) {
        %442 = memref.load %input_events[%440] : memref<39xi32>
        %443 = arith.index_cast %442 : i32 to index
        %444 = arith.constant 4 : index
        %445 = arith.muli %443, %444 : index
        %446 = arith.addi %445, %435 : index
        %447 = memref.load %input_values[%440] : memref<39xf32>
        %448 = arith.constant 0 : index
        %449 = arith.addi %446, %448 : index
        %450 = vector.load %input_to_classes_weights[%449] : memref<36xf32>, vector<4xf32>
        %451 = vector.broadcast %447 : f32 to vector<4xf32>
        %452 = arith.mulf %450, %451 : vector<4xf32>
        %453 = arith.addf %441, %452 : vector<4xf32>
        scf.yield %453 : vector<4xf32>
      }
      %454 = arith.constant 0 : index
      %455 = arith.addi %435, %454 : index
      vector.store %439, %input_to_classes_sums[%455] : memref<4xf32>, vector<4xf32>
      %456 = arith.constant 0 : index
      %457 = arith.constant 1 : index
      %458 = arith.constant 1 : index
      scf.for %459 = %456 to %457 step %458 {
        %460 = arith.constant 0 : index
        %461 = arith.constant 2 : index
        %462 = arith.constant 1 : index
        scf.for %463 = %460 to %461 step %462 {
          %464 = arith.constant 2 : index
          %465 = arith.muli %459, %464 : index
          %466 = arith.addi %465, %463 : index
          %467 = arith.constant 2 : index
          %468 = arith.muli %459, %467 : index
          %469 = arith.addi %468, %463 : index
          %470 = arith.constant 0 : index
          %471 = arith.addi %469, %470 : index
          %472 = memref.load %features_to_classes_sums[%471] : memref<2xf32>
          %473 = arith.constant 0.000000e+00 : f32
          memref.store %473, %features_to_classes_sums[%471] : memref<2xf32>
          %474 = arith.constant 2 : index
          %475 = arith.muli %459, %474 : index
          %476 = arith.addi %475, %463 : index
          %477 = arith.constant 0 : index
          %478 = arith.addi %476, %477 : index
          %479 = memref.load %classes_to_classes_sums[%478] : memref<4xf32>
          %480 = arith.constant 2 : index
          %481 = arith.muli %459, %480 : index
          %482 = arith.addi %481, %463 : index
          %483 = arith.constant 0 : index
          %484 = arith.addi %482, %483 : index
          %485 = memref.load %input_to_classes_sums[%484] : memref<4xf32>
          %486 = arith.addf %472, %479 : f32
          %487 = arith.addf %486, %485 : f32
          %488 = memref.load %classes_current[%466] : memref<2xf32>
          %489 = memref.load %classes_voltage[%466] : memref<2xf32>
          %490 = arith.constant 5.000000e-02 : f32
          %491 = arith.constant 7.500000e-01 : f32
          %492 = arith.constant 5.000000e-01 : f32
          %493 = arith.constant 1.000000e+00 : f32
          %494 = arith.addf %487, %490 : f32
          %495 = arith.mulf %488, %492 : f32
          %496 = arith.addf %495, %494 : f32
          %497 = arith.mulf %489, %491 : f32
          %498 = arith.addf %497, %496 : f32
          %499 = arith.cmpf ogt, %498, %493 : f32
          %500 = arith.subf %498, %493 : f32
          %501 = arith.select %499, %500, %498 : f32
          %502 = arith.constant 0.000000e+00 : f32
          %503 = arith.select %499, %502, %498 : f32
          memref.store %496, %classes_current[%466] : memref<2xf32>
          memref.store %503, %classes_voltage[%466] : memref<2xf32>
          %504 = arith.extui %499 : i1 to i8
          memref.store %504, %classes_active[%466] : memref<64xi8>
          %505 = arith.addi %349, %466 : index
          %506 = arith.uitofp %499 : i1 to f32
          memref.store %506, %output[%505] : memref<?xf32>
        }
      }
      %507 = arith.constant 0 : index
      %508 = arith.constant 0 : index
      %509 = arith.constant 64 : index
      %510 = arith.constant 64 : index
      %511 = scf.for %512 = %508 to %509 step %510 iter_args(%513 = %347) -> (index) {
        %514 = arith.addi %507, %512 : index
        %515 = vector.load %classes_active[%514] : memref<64xi8>, vector<64xi8>
        %516 = loops.nonzero %515 : vector<64xi8>
        %517 = math.ctpop %516 : i64
        %518 = arith.index_cast %517 : i64 to index
        %519 = arith.addi %513, %518 : index
        %520 = arith.constant 0 : index
        %521 = arith.addi %513, %520 : index
        %522 = math.cttz %516 : i64
        %523 = arith.index_cast %522 : i64 to index
        %524 = arith.addi %512, %523 : index
        %525 = arith.index_cast %524 : index to i32
        memref.store %525, %classes_events[%521] : memref<12xi32>
        %526 = arith.constant 1 : i64
        %527 = arith.subi %516, %526 : i64
        %528 = arith.andi %516, %527 : i64
        %529 = arith.constant 1 : index
        %530 = arith.addi %513, %529 : index
        %531 = math.cttz %528 : i64
        %532 = arith.index_cast %531 : i64 to index
        %533 = arith.addi %512, %532 : index
        %534 = arith.index_cast %533 : index to i32
        memref.store %534, %classes_events[%530] : memref<12xi32>
        %535 = arith.constant 1 : i64
        %536 = arith.subi %528, %535 : i64
        %537 = arith.andi %528, %536 : i64
        %538 = arith.constant 2 : index
        %539 = arith.addi %513, %538 : index
        %540 = math.cttz %537 : i64
        %541 = arith.index_cast %540 : i64 to index
        %542 = arith.addi %512, %541 : index
        %543 = arith.index_cast %542 : index to i32
        memref.store %543, %classes_events[%539] : memref<12xi32>
        %544 = arith.constant 1 : i64
        %545 = arith.subi %537, %544 : i64
        %546 = arith.andi %537, %545 : i64
        %547 = arith.constant 3 : index
        %548 = arith.addi %513, %547 : index
        %549 = math.cttz %546 : i64
        %550 = arith.index_cast %549 : i64 to index
        %551 = arith.addi %512, %550 : index
        %552 = arith.index_cast %551 : index to i32
        memref.store %552, %classes_events[%548] : memref<12xi32>
        %553 = arith.constant 1 : i64
        %554 = arith.subi %546, %553 : i64
        %555 = arith.andi %546, %554 : i64
        %556 = arith.constant 4 : index
        %557 = arith.addi %513, %556 : index
        %558 = arith.constant 1 : index
        %559 = scf.for %560 = %557 to %519 step %558 iter_args(%561 = %555) -> (i64) {
          %562 = math.cttz %561 : i64
          %563 = arith.index_cast %562 : i64 to index
          %564 = arith.addi %512, %563 : index
          %565 = arith.index_cast %564 : index to i32
          memref.store %565, %classes_events[%560] : memref<12xi32>
          %566 = arith.constant 1 : i64
          %567 = arith.subi %561, %566 : i64
          %568 = arith.andi %561, %567 : i64
          scf.yield %568 : i64
        }
        scf.yield %519 : index
      }
      %569 = arith.subi %511, %347 : index
      %570 = arith.index_cast %569 : index to i32
      memref.store %570, %classes_counts[%345] : memref<2xi32>
    }
    func.return
  }
}
