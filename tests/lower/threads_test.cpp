// How a parallel loop is shared out.
#include <gmock/gmock.h>

#include "runtime/threads.h"
#include "testing/kernels.h"

namespace plait {
namespace {

TEST(Threads, RunEachIterationOnceWhateverTheirNumber) {
  const Proved proved(R"(kernel f(inout a: i32[N]) { for i in 2..N { a[i] += i32(i) } }
    schedule s for f { a.parallel(i) })");
  const auto executable = proved.compiled();
  const int usual = thread_count();
  for (const int threads : {1, 3, 40}) {
    set_thread_count(threads);
    for (const int64_t length : {0, 3, 4, 19, 26, 77, 1003})
      EXPECT_EQ(proved.difference(*executable, {{"N", length}}), "") << threads << " threads, " << length;
  }
  set_thread_count(usual);
}

TEST(Threads, StayTogetherThroughTheStepsOfACall) {
  const Proved proved(R"(kernel f(T: size, inout a: i32[N], inout b: i32[N]) {
      for t in 0..T {
        forth: b[i] = a[N - 1 - i] + 1
        back: a[i] = b[i // 2] * 3
      }
    }
    schedule s for f { forth.parallel(i); back.parallel(i) })");
  const auto executable = proved.compiled();
  const int usual = thread_count();
  for (const int threads : {1, 2, 7}) {
    set_thread_count(threads);
    for (const int64_t steps : {0, 1, 40})
      EXPECT_EQ(proved.difference(*executable, {{"T", steps}, {"N", 333}}), "") << threads << " threads, " << steps;
  }
  set_thread_count(usual);
}

}  // namespace
}  // namespace plait
