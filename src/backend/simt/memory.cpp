#include "backend/simt/memory.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "ir/interval.h"
#include "support/error.h"

namespace plait::simt {
namespace {

// As a float of any width, this is a NaN.
constexpr std::byte kRubbish{0xff};
constexpr int16_t kSeveral = -1;

}  // namespace

WatchedMemory::WatchedMemory(int64_t bytes) : bytes(bytes, kRubbish) {}

void WatchedMemory::view_as(const std::string& name, Scalar scalar, bool is_written) {
  name_ = plain_name(name);
  scalar_ = scalar;
  cell_bytes_ = bytes_of(scalar);
  is_written_ = is_written;
  if (is_written) histories_.resize(bytes.size() / cell_bytes_);
}

void WatchedMemory::forget() {
  std::ranges::fill(bytes, kRubbish);
  std::ranges::fill(histories_, History());
}

int64_t WatchedMemory::read(int64_t cell, int thread, const Moment& moment, Use use) {
  note(cell, thread, moment, use);
  int64_t bits = 0;
  std::memcpy(&bits, &bytes[cell * cell_bytes_], cell_bytes_);
  return scalar_ == Scalar::Bool ? static_cast<int64_t>(bits != 0) : wrap_integer(scalar_, bits);
}

void WatchedMemory::write(int64_t cell, int64_t value, int thread, const Moment& moment, Use use) {
  note(cell, thread, moment, use);
  std::memcpy(&bytes[cell * cell_bytes_], &value, cell_bytes_);
}

void WatchedMemory::note(int64_t cell, int thread, const Moment& moment, Use use) {
  if (cell < 0 || cell >= std::ssize(bytes) / cell_bytes_)
    internal_error(fmt::format("simt: thread {} touches {}[{}], which is outside it", thread, name_, cell));
  if (!is_written_ || moment.has_failed) return;
  const auto by_other_block = [&](const Touch& touch) {
    return touch.time >= moment.launch && touch.time < moment.block;
  };
  const auto by_other_thread = [&](const Touch& touch) { return touch.time == moment.now && touch.thread != thread; };
  const auto forbid = [&](const Touch& touch, const char* verb) {
    if (!by_other_block(touch) && !by_other_thread(touch)) return;
    internal_error(fmt::format("simt: a race on {}[{}]: thread {} {} it, and {} {} it with no barrier between", name_,
                               cell, thread, use == Use::Read ? "reads" : "writes",
                               by_other_block(touch)      ? "another block"
                               : touch.thread == kSeveral ? "another thread"
                                                          : fmt::format("thread {}", touch.thread),
                               verb));
  };
  History& history = histories_[cell];
  if (use != Use::Atomic || !history.write.is_atomic) forbid(history.write, "wrote");
  if (use != Use::Read) forbid(history.read, "read");
  Touch& last = use == Use::Read ? history.read : history.write;
  // Another block's touch is never ordered before anything, so it is the one to keep.
  if (!by_other_block(last))
    last = {moment.now, by_other_thread(last) ? kSeveral : static_cast<int16_t>(thread), use == Use::Atomic};
}

}  // namespace plait::simt
