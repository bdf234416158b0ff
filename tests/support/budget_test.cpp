#include "support/budget.h"

#include <gmock/gmock.h>

#include "testing/errors.h"

namespace plait {
namespace {

TEST(WorkBudget, AnInnerOneDrawsOnTheOuterAndLeavesTheRest) {
  const WorkBudget outer(100);
  {
    const WorkBudget inner(30);
    WorkBudget::spend(30);
    EXPECT_THAT([] { WorkBudget::spend(); }, fails_with(ErrorKind::Limit, "budget"));
  }
  EXPECT_EQ(WorkBudget::left(), 69);
  const WorkBudget larger(1000);
  EXPECT_EQ(WorkBudget::left(), 69);
}

}  // namespace
}  // namespace plait
