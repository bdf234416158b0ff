#include "support/profile.h"

#include <utility>

#include "support/memory.h"

namespace plait {

PassTimes::Timing*& PassTimes::innermost() {
  thread_local Timing* timing = nullptr;
  return timing;
}

PassTimes::Entry& PassTimes::entry(const std::string& pass) {
  const auto found = std::ranges::find(entries_, pass, &Entry::pass);
  return found == entries_.end() ? entries_.emplace_back(Entry{pass}) : *found;
}

PassTimes::Timing::Timing(PassTimes* times, std::string pass)
    : times_(times), outer_(std::exchange(innermost(), this)), start_{std::move(pass)} {
  // The outermost is the caller's; those inside it belong to trials that nobody reads.
  for (const Timing* outer = outer_; times == nullptr && outer != nullptr; outer = outer->outer_) {
    if (outer->times_ != nullptr) times_ = outer->times_;
  }
  if (times_ != nullptr && times_->detailed) start_.peak_growth = peak_memory();
  watch_ = {};
}

PassTimes::Timing::~Timing() {
  innermost() = outer_;
  if (times_ == nullptr) return;
  const double seconds = watch_.seconds() - start_.seconds;
  const int64_t growth = times_->detailed ? std::max<int64_t>(peak_memory() - start_.peak_growth, 0) : 0;
  Entry& own = times_->entry(start_.pass);
  own.seconds += seconds;
  own.peak_growth += growth;
  for (Timing* outer = outer_; outer != nullptr; outer = outer->outer_) {
    if (outer->times_ != times_) continue;
    outer->start_.seconds += seconds;
    outer->start_.peak_growth += growth;
  }
}

}  // namespace plait
