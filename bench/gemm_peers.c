/* Row-major C = A * B in the peers. Each repeats its call here, so that Python's overhead is not timed. */
#include <cblas.h>
#include <dnnl.h>
#include <omp.h>

void use_threads(int threads) {
  omp_set_num_threads(threads);
  openblas_set_num_threads(threads);
}

void openblas_f32(int m, int n, int k, const float* a, const float* b, float* c, int calls) {
  while (calls-- > 0) {
    if (n == 1) {
      cblas_sgemv(CblasRowMajor, CblasNoTrans, m, k, 1, a, k, b, 1, 0, c, 1);
    } else if (m == 1) {
      cblas_sgemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, c, 1);
    } else {
      cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
    }
  }
}

void openblas_f64(int m, int n, int k, const double* a, const double* b, double* c, int calls) {
  while (calls-- > 0) {
    if (n == 1) {
      cblas_dgemv(CblasRowMajor, CblasNoTrans, m, k, 1, a, k, b, 1, 0, c, 1);
    } else if (m == 1) {
      cblas_dgemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, c, 1);
    } else {
      cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
    }
  }
}

void onednn_f32(int m, int n, int k, const float* a, const float* b, float* c, int calls) {
  while (calls-- > 0) dnnl_sgemm('N', 'N', m, n, k, 1, a, k, b, n, 0, c, n);
}

void onednn_i8(int m, int n, int k, const int8_t* a, const int8_t* b, int32_t* c, int calls) {
  const int32_t no_offset = 0;
  while (calls-- > 0) dnnl_gemm_s8s8s32('N', 'N', 'F', m, n, k, 1, a, k, 0, b, n, 0, 0, c, n, &no_offset);
}

void onednn_u8(int m, int n, int k, const uint8_t* a, const int8_t* b, int32_t* c, int calls) {
  const int32_t no_offset = 0;
  while (calls-- > 0) dnnl_gemm_u8s8s32('N', 'N', 'F', m, n, k, 1, a, k, 0, b, n, 0, 0, c, n, &no_offset);
}
