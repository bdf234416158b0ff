// Where a call's intermediates live.
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <thread>

#include "compile/calls.h"
#include "testing/kernels.h"

namespace plait {
namespace {

constexpr const char* kChainOfLets = R"(kernel f(x: f32[N]) -> (y: f32[N]) {
  let a[i] = x[N - 1 - i] + 1
  let b[i] = a[N - 1 - i] * 2
  let c[i] = b[N - 1 - i] + 3
  let d[i] = c[N - 1 - i] * 4
  let e[i] = d[N - 1 - i] + 5
  y[i] = e[N - 1 - i]
})";

int64_t page_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

TEST(Memory, IsSharedByArraysWhoseLivesDoNotOverlap) {
  int arrays = 0;
  const Nest nest = Proved(kChainOfLets).lowered("x86-64-v3");
  walk(nest.body, [&](const Stmt& stmt) { arrays += stmt.as<Allocate>() != nullptr ? 1 : 0; });
  EXPECT_EQ(arrays, 2);
}

TEST(Memory, IsNotFreshInARepeatedCall) {
  const Proved proved(kChainOfLets);
  const auto executable = proved.compiled();
  // This is more than malloc would keep by itself.
  const Arguments arguments = complete_arguments(proved.algorithm, {}, {{"N", 5000000}}, {});
  PackedArguments packed(proved.algorithm.signature, arguments);
  packed.call(*executable);
  const int64_t before = page_faults();
  packed.call(*executable);
  EXPECT_LT(page_faults() - before, 8);
}

TEST(Memory, BelongsToOneCallAtATime) {
  const Proved proved(kChainOfLets);
  const auto executable = proved.compiled();
  std::vector<std::jthread> callers;
  for (const int64_t length : {30000, 20011, 9001}) {
    callers.emplace_back([&, length] {
      const Arguments first = complete_arguments(proved.algorithm, {}, {{"N", length}}, {});
      PackedArguments(proved.algorithm.signature, first).call(*executable);
      for (int call = 0; call < 100; ++call) {
        const Arguments again = first.clone();
        PackedArguments(proved.algorithm.signature, again).call(*executable);
        ASSERT_EQ(describe_difference(proved.algorithm, again, first), "");
      }
    });
  }
}

}  // namespace
}  // namespace plait
