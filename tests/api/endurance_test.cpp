#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "kernels.h"

namespace {

TEST(Endurance, EightThreadsCompileAndCallAtOnce) {
  const plait::Module module = plait::Module::parse(kMatmul);
  // ThreadSanitizer cannot see how the OpenMP runtime's own threads synchronise, so the calls use none.
  const plait::Kernel shared = module.compile({.schedule = "rows", .threads = 1});
  std::vector<std::string> artifacts(8);
  std::vector<std::thread> threads;
  for (std::string& artifact : artifacts) {
    threads.emplace_back([&] {
      for (const char* schedule : {"rows", "auto"}) {
        const plait::Kernel own = module.compile({.schedule = schedule, .threads = 1});
        EXPECT_EQ(product_by(own), kProduct);
        EXPECT_EQ(product_by(shared), kProduct);
        for (const char* form : {"a", "h", "report"}) artifact.append(own.emit(form)).append(shared.emit(form));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_GT(artifacts[0].size(), 10000);
  for (const std::string& artifact : artifacts) EXPECT_TRUE(artifact == artifacts[0]);
}

// The resident pages count the loaded code too, which is not on the heap.
std::pair<int64_t, int64_t> heap_and_resident_bytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {::mallinfo2().uordblks, pages * ::getpagesize()};
}

TEST(Endurance, MemoryIsFlatOverTwoThousandCompilations) {
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  GTEST_SKIP() << "a sanitizer holds on to freed memory";
#endif
#endif
  const auto rounds = [](int64_t count) {
    for (int64_t round = 0; round < count; ++round) {
      const plait::Module module = plait::Module::parse("const step = 0 kernel next() -> (y: i64) { y = step + 1 }");
      int64_t y = 0;
      module.compile({.schedule = "naive", .bindings = {{"step", round}}})(plait::View(&y, {}));
      ASSERT_EQ(y, round + 1);
    }
  };
  rounds(100);
  const auto [heap, resident] = heap_and_resident_bytes();
  rounds(2000);
  const auto [later_heap, later_resident] = heap_and_resident_bytes();
  EXPECT_LT(later_heap - heap, 2000 * 32);
  EXPECT_LT(later_resident - resident, 2000 * 1024);
}

}  // namespace
