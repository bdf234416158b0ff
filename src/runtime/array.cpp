#include "runtime/array.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "support/error.h"

namespace plait {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kSmallestMapped = size_t{1} << 18;

size_t page_size() { return ::sysconf(_SC_PAGESIZE); }

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

std::string name_type(Scalar scalar, const Shape& shape) {
  return fmt::format("{}[{}]", to_string(scalar), fmt::join(shape, ", "));
}

// The system would promise more pages than it has, and end the process once they were used.
std::shared_ptr<std::byte> map_pages(size_t bytes, int protection) {
  static std::atomic<size_t> in_use = 0;
  const bool fits = (in_use += bytes) <= physical_memory();
  void* start = fits ? ::mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
  if (start == MAP_FAILED) {
    in_use -= bytes;
    return nullptr;
  }
  return {static_cast<std::byte*>(start), [bytes](std::byte* pages) {
            ::munmap(pages, bytes);
            in_use -= bytes;
          }};
}

std::shared_ptr<std::byte> allocate_small(size_t bytes) {
  const size_t padded = round_up(std::max<size_t>(bytes, 1), kCacheLine);
  void* start = std::aligned_alloc(kCacheLine, padded);
  if (start == nullptr) return nullptr;
  std::memset(start, 0, padded);
  return {static_cast<std::byte*>(start), [](std::byte* memory) { std::free(memory); }};
}

// Fresh pages are zero already, and huge ones spare a kernel most of its TLB misses.
std::shared_ptr<std::byte> allocate_large(size_t bytes) {
  std::shared_ptr<std::byte> pages = map_pages(bytes, PROT_READ | PROT_WRITE);
  if (pages) ::madvise(pages.get(), bytes, MADV_HUGEPAGE);
  return pages;
}

std::shared_ptr<std::byte> allocate_guarded(size_t bytes) {
  const size_t usable = round_up(bytes, page_size());
  std::shared_ptr<std::byte> pages = map_pages(usable + (2 * page_size()), PROT_NONE);
  if (!pages) return nullptr;
  std::byte* first = pages.get() + page_size();
  if (::mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) return nullptr;
  return {pages, first + usable - bytes};
}

// Calls `action` with the elements as unsigned integers of their own width.
template <typename Action>
auto with_words(const Array& array, const Action& action) {
  switch (bytes_of(array.scalar())) {
    case 1: return action(reinterpret_cast<uint8_t*>(array.data()));
    case 2: return action(reinterpret_cast<uint16_t*>(array.data()));
    case 4: return action(reinterpret_cast<uint32_t*>(array.data()));
    default: return action(reinterpret_cast<uint64_t*>(array.data()));
  }
}

int significant_bits(Scalar scalar) {
  if (is_half(scalar)) return scalar == Scalar::F16 ? 11 : 8;
  return scalar == Scalar::F32 ? 24 : 53;
}

// Our own generator, because the standard distributions differ between libraries.
uint64_t scramble(uint64_t x) {
  x = (x ^ (x >> 32)) * 0xd6e8feb86659fd93ULL;
  x = (x ^ (x >> 29)) * 0xbf58476d1ce4e5b9ULL;
  return x ^ (x >> 32);
}

int64_t random_element(Scalar scalar, uint64_t noise) {
  if (scalar == Scalar::Bool) return static_cast<int64_t>(noise >> 63);
  if (is_unsigned(scalar)) return static_cast<int64_t>(noise >> 56);
  if (is_signed(scalar)) return static_cast<int64_t>(noise) >> 56;
  // No more digits than the type holds, so that nothing rounds up to 1.
  const int64_t spare = (int64_t{1} << (63 - significant_bits(scalar))) - 1;
  return encode_float(scalar, static_cast<double>(static_cast<int64_t>(noise) & ~spare) * 0x1p-63);
}

double largest_finite(const Array& array) {
  double largest = 0;
  for (int64_t i = 0; i < array.count(); ++i) {
    const double size = std::abs(decode_float(array.scalar(), array.get(i)));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  return largest;
}

// A reordered sum errs in proportion to its terms, not its result, so the array's largest value sets the scale.
double reordering_tolerance(const Array& wanted) {
  const double ulps = is_half(wanted.scalar()) ? 16 : 2048;
  return std::ldexp(ulps, -significant_bits(wanted.scalar())) * largest_finite(wanted);
}

}  // namespace

size_t physical_memory() {
  static const size_t bytes = [] {
    const size_t installed = ::sysconf(_SC_PHYS_PAGES) * page_size();
    size_t allowed = 0;  // by a container; the file says "max" if there is no limit
    return std::ifstream("/sys/fs/cgroup/memory.max") >> allowed ? std::min(installed, allowed) : installed;
  }();
  return bytes;
}

size_t checked_bytes(Scalar scalar, const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) {
    throw Error(ErrorKind::Input, fmt::format("{} has a negative extent", name_type(scalar, shape)));
  }
  if (std::ranges::count(shape, 0) > 0) return 0;
  size_t bytes = bytes_of(scalar);
  for (const int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > physical_memory()) {
      throw Error(ErrorKind::Limit,
                  fmt::format("{} needs more than this machine's {:.1f} GiB of memory", name_type(scalar, shape),
                              static_cast<double>(physical_memory()) * 0x1p-30),
                  {}, "use smaller sizes");
    }
  }
  return bytes;
}

Array::Array(Scalar scalar, Shape shape) : Array(scalar, std::move(shape), false) {}

Array Array::guarded(Scalar scalar, Shape shape) { return {scalar, std::move(shape), true}; }

Array::Array(Scalar scalar, Shape shape, bool guard)
    : scalar_(scalar),
      shape_(std::move(shape)),
      count_(static_cast<int64_t>(checked_bytes(scalar_, shape_) / bytes_of(scalar_))) {
  if (guard) {
    memory_ = allocate_guarded(bytes());
  } else {
    memory_ = bytes() < kSmallestMapped ? allocate_small(bytes()) : allocate_large(bytes());
  }
  if (!memory_) {
    throw Error(ErrorKind::Limit, fmt::format("out of memory for the {} bytes of {}", bytes(), type_name()), {},
                "use smaller sizes");
  }
}

Array Array::clone() const {
  Array copy(scalar_, shape_);
  std::memcpy(copy.data(), data(), bytes());
  return copy;
}

Array Array::parts() const {
  Array real = *this;
  if (!is_complex(scalar_)) return real;
  real.scalar_ = part_type(scalar_);
  real.shape_.push_back(2);
  real.count_ *= 2;
  return real;
}

plait_array Array::view() const {
  return {.data = data(),
          .device_type = PLAIT_CPU,
          .rank = static_cast<int32_t>(shape_.size()),
          .type_code = static_cast<uint8_t>(type_code_of(scalar_)),
          .type_bits = static_cast<uint8_t>(bits_of(scalar_)),
          .type_lanes = 1,
          .shape = shape_.data()};
}

std::string Array::type_name() const { return name_type(scalar_, shape_); }

int64_t Array::get(int64_t position) const {
  const auto read = [position](const auto* words) { return static_cast<int64_t>(words[position]); };
  return wrap_integer(scalar_, with_words(*this, read));
}

void Array::set(int64_t position, int64_t bits) {
  with_words(*this, [=]<typename Word>(Word* words) { words[position] = static_cast<Word>(bits); });
}

Shape Array::cell_at(int64_t position) const {
  Shape cell(shape_.size());
  for (size_t dimension = shape_.size(); dimension-- > 0 && position != 0;) {
    cell[dimension] = position % shape_[dimension];
    position /= shape_[dimension];
  }
  return cell;
}

void fill_random(Array& array, uint64_t seed) {
  uint64_t state = scramble(seed);
  Array parts = array.parts();
  for (int64_t i = 0; i < parts.count(); ++i) {
    state += 0x9e3779b97f4a7c15ULL;
    parts.set(i, random_element(parts.scalar(), scramble(state)));
  }
}

// In every float type this is large and finite. A NaN would not do, because it equals any NaN that is wanted.
void poison(Array& array) { std::memset(array.data(), 0xEB, array.bytes()); }

std::string format_element(Scalar scalar, int64_t bits) {
  if (scalar == Scalar::Bool && (bits == 0 || bits == 1)) return bits == 1 ? "true" : "false";
  if (scalar == Scalar::U64) return std::to_string(static_cast<uint64_t>(bits));
  if (!is_float(scalar)) return std::to_string(bits);
  const double value = decode_float(scalar, bits);
  if (std::isnan(value)) return "nan";
  if (is_half(scalar)) return fmt::format("{:.5g}", value);
  return scalar == Scalar::F32 ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
}

std::string format_element(const Array& array, int64_t position) {
  if (!is_complex(array.scalar())) return format_element(array.scalar(), array.get(position));
  const std::string imag = format_element(array.parts(), (2 * position) + 1);
  return fmt::format("{}{}{}j", format_element(array.parts(), 2 * position), imag.starts_with('-') ? "" : "+", imag);
}

std::string describe_difference(const Array& got, const Array& wanted, bool exact) {
  const Scalar scalar = wanted.scalar();
  if (got.type_name() != wanted.type_name()) {
    return fmt::format("the type is {}, not {}", got.type_name(), wanted.type_name());
  }
  if (std::memcmp(got.data(), wanted.data(), wanted.bytes()) == 0) return "";
  if (is_complex(scalar)) return describe_difference(got.parts(), wanted.parts(), exact);
  const double tolerance = exact || !is_float(scalar) ? 0 : reordering_tolerance(wanted);
  for (int64_t i = 0; i < wanted.count(); ++i) {
    if (got.get(i) == wanted.get(i)) continue;
    if (is_float(scalar)) {
      const double a = decode_float(scalar, got.get(i));
      const double b = decode_float(scalar, wanted.get(i));
      if ((std::isnan(a) && std::isnan(b)) || (!exact && std::abs(a - b) <= tolerance)) continue;
    }
    return fmt::format("[{}] is {}, not {}", fmt::join(wanted.cell_at(i), ", "), format_element(scalar, got.get(i)),
                       format_element(scalar, wanted.get(i)));
  }
  return "";
}

}  // namespace plait
