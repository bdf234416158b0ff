#include "runtime/pool.h"

#include <gtest/gtest.h>

namespace plait {
namespace {

TEST(Pool, EachRoundHasExactlyItsTeamWhateverTheSizesBefore) {
  Pool pool;
  for (int round = 0; round < 2000; ++round) {
    const int size = 1 + (round * 7 % 9);
    std::vector<int> sizes_seen(9);
    pool.run([](void* data, int number, int all) { (*static_cast<std::vector<int>*>(data))[number] += all; },
             &sizes_seen, size);
    std::vector<int> wanted(size, size);
    wanted.resize(9);
    ASSERT_EQ(sizes_seen, wanted) << round;
    if (round % 300 == 0) pool.end();
    // Long enough for the workers to fall asleep.
    if (round % 100 == 1) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace
}  // namespace plait
