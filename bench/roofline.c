/* The two roofs: arithmetic from registers alone, and moving a kernel's arguments with no arithmetic. */
#include <omp.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512BW__)
#include <immintrin.h>
#define BYTES 64
#define X86(name) _mm512_##name
typedef __m512i Raw;
#elif defined(__AVX2__)
#include <immintrin.h>
#define BYTES 32
#define X86(name) _mm256_##name
typedef __m256i Raw;
#else
#define BYTES 16
#endif

typedef float Floats __attribute__((vector_size(BYTES)));
typedef int32_t Words __attribute__((vector_size(BYTES)));

enum { kChains = 12, kSteps = 100000, kStreams = 4 };
enum Kind { kF32, kF64, kI32, kI8 };

/* Keeps the compiler from folding a chain away. */
#ifdef X86
#define HOLD(x) __asm__ volatile("" : "+v"(x))
#else
#define HOLD(x) __asm__ volatile("" : "+w"(x))
#endif
#define CHAINS(Type, next)                                         \
  do {                                                             \
    Type sums[kChains] = {0}, a = {0};                             \
    for (int step = 0; step < kSteps; ++step) {                    \
      _Pragma("GCC unroll 12") for (int i = 0; i < kChains; ++i) { \
        HOLD(a);                                                   \
        const Type sum = sums[i];                                  \
        sums[i] = next;                                            \
        HOLD(sums[i]);                                             \
      }                                                            \
    }                                                              \
  } while (0)

static void run_chains(enum Kind kind) {
  if (kind <= kF64) CHAINS(Floats, sum + a * a);
  if (kind == kI32) CHAINS(Words, sum + a);
#if defined(__AVX512VNNI__)
  if (kind == kI8) CHAINS(Words, (Words)X86(dpbusd_epi32)((Raw)sum, (Raw)a, (Raw)a));
#elif defined(X86)
  if (kind == kI8) CHAINS(Words, sum + (Words)X86(madd_epi16)((Raw)a, (Raw)a));
#else
  if (kind == kI8) CHAINS(Words, sum + a * a);
#endif
}

/* The operations that one thread does in one call of `calculate`. */
double operations_in_call(enum Kind kind) {
#if defined(__AVX512VNNI__)
  const double for_bytes = 8;
#elif defined(X86)
  const double for_bytes = 4;
#else
  const double for_bytes = 2;
#endif
  const double in_a_word[] = {2, 1, 1, for_bytes};
  return in_a_word[kind] * (BYTES / 4) * kChains * kSteps;
}

void calculate(enum Kind kind, int threads, int calls) {
#pragma omp parallel num_threads(threads)
  for (int call = 0; call < calls; ++call) run_chains(kind);
}

/* Each thread reads its share in a few streams, and writes its share at an even pace meanwhile. */
void move(const Words* from, size_t read_bytes, Words* to, size_t written_bytes, int bypass, int threads, int calls) {
#pragma omp parallel num_threads(threads)
  {
    const size_t pieces = (read_bytes > written_bytes ? read_bytes : written_bytes) / threads / 4096 + 1;
    const size_t reads = read_bytes / BYTES / threads / kStreams, writes = written_bytes / BYTES / threads;
    const Words* source = from + omp_get_thread_num() * reads * kStreams;
    Words* sink = to + omp_get_thread_num() * writes;
    for (int call = 0; call < calls; ++call) {
      Words seen[kStreams] = {0};
      for (size_t piece = 1, read = 0, written = 0; piece <= pieces; ++piece) {
        for (const size_t end = reads * piece / pieces; read < end; ++read) {
#pragma GCC unroll 4
          for (int stream = 0; stream < kStreams; ++stream) seen[stream] |= source[stream * reads + read];
        }
        const size_t end = writes * piece / pieces;
#ifdef X86
        for (; bypass && written < end; ++written) X86(stream_ps)((float*)(sink + written), (Floats)seen[0]);
#endif
        for (; written < end; ++written) sink[written] = seen[0];
      }
#pragma GCC unroll 4
      for (int stream = 0; stream < kStreams; ++stream) HOLD(seen[stream]);
      __asm__ volatile("" ::: "memory");
    }
  }
}
