/* The AVX2 intrinsics that recurrent.c uses, as pairs of WebAssembly's 128-bit vectors. */
#include <wasm_simd128.h>

typedef float __m256 __attribute__((vector_size(32), aligned(4), may_alias));
typedef signed char __m256i __attribute__((vector_size(32), aligned(1), may_alias));
typedef union { __m256 floats; __m256i bytes; v128_t half[2]; } Halves;

#define _CMP_GT_OQ 0
#define _mm256_load_ps(p) (*(const __m256 *)(p))
#define _mm256_loadu_ps(p) (*(const __m256 *)(p))
#define _mm256_store_ps(p, x) (*(__m256 *)(p) = (x))
#define _mm256_set1_ps(x) ((__m256){x, x, x, x, x, x, x, x})
#define _mm256_cmp_ps(a, b, greater) ((__m256)((a) > (b)))
#define _mm256_loadu_si256(p) (*(const __m256i *)(p))
#define _mm256_setzero_si256() ((__m256i){0})
#define _mm256_cmpgt_epi8(a, b) ((__m256i)((a) > (b)))

static inline unsigned _mm256_movemask_ps(__m256 x) {
  Halves h = {.floats = x};
  return wasm_i32x4_bitmask(h.half[0]) | wasm_i32x4_bitmask(h.half[1]) << 4;
}

static inline unsigned _mm256_movemask_epi8(__m256i x) {
  Halves h = {.bytes = x};
  return wasm_i8x16_bitmask(h.half[0]) | (unsigned)wasm_i8x16_bitmask(h.half[1]) << 16;
}
