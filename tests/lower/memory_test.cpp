// Where a call's intermediates live.
#include <fmt/format.h>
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

TEST(Memory, OnTheStackHasOneLimitForAllFunctionsAndTargets) {
  std::string text = "kernel f(x: f32[60000]) -> (y: f32[60000]) {\n  let t0[i] = x[i]\n";
  std::string schedule = "t0.store_in(stack)";
  for (int n = 1; n < 12; ++n) {
    text += fmt::format("  let t{}[i] = t{}[59999 - i] + 1\n", n, n - 1);
    schedule += fmt::format("; t{}.store_in(stack)", n);
  }
  const Proved proved(text + "  y[i] = t11[i]\n}\nschedule s for f { " + schedule + " }");
  for (const char* target : {"x86-64-v3", "c"}) {
    int on_stack = 0;
    const Nest nest = proved.lowered(target);
    walk(nest.body, [&](const Stmt& stmt) {
      on_stack += stmt.as<Allocate>() != nullptr && stmt.as<Allocate>()->memory == Memory::Stack ? 1 : 0;
    });
    EXPECT_EQ(on_stack, (2 << 20) / 240000) << target;
  }
}

TEST(Memory, IsNotAskedForInALoopThatDoesNotRun) {
  const Proved proved(R"(kernel f(N: size, a: f32[R]) -> (o: f32[R], done: i32) {
    for r in 0..R { var t: f32[N]; t[x] = a[r] * f32(x); o[r] = sum(t[x] * t[N - 1 - x] for x in 0..N) }
    done = 7
  })");
  const Arguments arguments = complete_arguments(proved.algorithm, {}, {{"R", 0}, {"N", int64_t{1} << 40}}, {});
  PackedArguments(proved.algorithm.signature, arguments).call(*proved.compiled());
  EXPECT_EQ(arguments.arrays.at("done").get(0), 7);
}

TEST(Memory, OfACopyIsNoWiderThanItsArray) {
  const Proved proved(
      R"(kernel f(a: f32[W], n: i32[1], inout o: f32[W]) { for x in 0..min(i64(n[0]), W) { o[x] += a[x] } }
    schedule s for f { o.reverse(x).unroll(x, 2).split(x, x, b, 16).reorder(x, x_copy, b).cache_write(tile, x_copy) })");
  EXPECT_EQ(proved.nest().storage.at("tile").extents, Exprs{variable("W")});
  EXPECT_EQ(proved.difference(*proved.compiled(), {{"W", 40}}), "");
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
