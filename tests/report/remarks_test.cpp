#include "report/remarks.h"

#include <gmock/gmock.h>

#include "testing/kernels.h"

namespace plait {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> remarks_of(const std::string& text, int threads = 1, int64_t size = 2000) {
  std::vector<std::string> texts;
  for (const Remark& remark : remarks_on(Proved(text, {{"N", size}}).nest(), target_named("x86-64-v3", threads)))
    texts.push_back(remark.text());
  return texts;
}

constexpr const char* kTwice = "kernel f(a: f32[N, N]) -> (o: f32[N, N]) {\n  o[y, x] = 2 * a[y, x]\n}\n";

TEST(Remarks, NameTheLineAndTheLoopThatCouldHaveLanesOrThreads) {
  EXPECT_THAT(remarks_of(kTwice, 2), ElementsAre("<text>:2: o has no lanes: along x, the schedule has no vectorize",
                                                 "<text>:2: o has no threads: along y, the schedule has no parallel"));
}

TEST(Remarks, AreSilentWhereThereIsNothingToGain) {
  EXPECT_THAT(remarks_of(std::string(kTwice) + "schedule s for f { o.vectorize(x, 8).parallel(y) }", 2), IsEmpty());
  EXPECT_THAT(remarks_of(kTwice, 2, 8), IsEmpty());
}

TEST(Remarks, GiveWhatTiesTheIterationsTogether) {
  const auto of = [](const std::string& body) {
    return remarks_of("kernel f(a: f32[N], at: u8[N], inout o: f32[N]) { require N >= 256\n" + body + " }", 1, 100000);
  };
  EXPECT_THAT(of("for i in 1..N { o[i] = o[i - 1] * 0.5 + a[i] }"),
              ElementsAre(HasSubstr("along i, o reads what an earlier iteration wrote to o")));
  EXPECT_THAT(of("o[0] = sum(a[i] for i in 0..N)"),
              ElementsAre(HasSubstr("keeps its order unless numerics are relaxed")));
  EXPECT_THAT(of("for i in 0..N { o[at[i]] += a[i] }"), ElementsAre(HasSubstr("data chooses which element of o")));
}

TEST(Remarks, SayWhenLoweringRunsTheLanesOneByOne) {
  EXPECT_THAT(remarks_of("kernel f(at: u8[N], inout o: i32[256]) { for i in 0..N { o[at[i]] += 1 } }\n"
                         "schedule s for f { o.atomic().vectorize(i, 8) }",
                         1, 100000),
              ElementsAre(AllOf(HasSubstr("one lane at a time"), HasSubstr("atomic"))));
}

}  // namespace
}  // namespace plait
