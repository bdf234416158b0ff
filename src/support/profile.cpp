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
  if (outer_ != nullptr) outer_->exclude(times_, seconds, growth);
}

void PassTimes::Timing::exclude(const PassTimes* times, double seconds, int64_t growth) {
  for (Timing* each = this; each != nullptr; each = each->outer_) {
    if (each->times_ != times) continue;
    each->start_.seconds += seconds;
    each->start_.peak_growth += growth;
  }
}

void PassTimes::add_shares(const std::vector<PassTimes>& others, double seconds) {
  double busy = 0;
  for (const PassTimes& other : others) {
    for (const Entry& each : other.entries_) busy += each.seconds;
  }
  for (const PassTimes& other : others) {
    for (const auto& [event, count] : other.counts) counts[event] += count;
    for (const Entry& each : other.entries_) {
      Entry& own = entry(each.pass);
      const double share = each.seconds * seconds / std::max(busy, seconds);
      own.seconds += share;
      own.peak_growth += each.peak_growth;
      if (each.size) own.size = own.size.value_or(0) + *each.size;
      if (innermost() != nullptr) innermost()->exclude(this, share, each.peak_growth);
    }
  }
}

}  // namespace plait
