// A kernel checks all of its arguments before it writes anything.
#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "ir/index.h"
#include "ir/print.h"
#include "lower/passes.h"
#include "plait/runtime.h"

namespace plait {
namespace {

// These checks are what later reasoning rests on, so they use plain i64s, about which nothing is assumed.
Expr i64(const Expr& e) { return cast(Scalar::I64, e); }

Expr field(const Buffer& array, ArrayField which, std::optional<size_t> dimension = {}) {
  Node node{.op = Op::Field, .scalar = Scalar::I64, .value = static_cast<int64_t>(which), .name = array.name};
  if (dimension) node.numbers = {static_cast<int64_t>(*dimension)};
  return seal(std::move(node));
}

constexpr size_t kMostUnsorted = 128;
constexpr size_t kMostPairs = 1024;

Expr is_set(const Expr& e) { return negate(eq(e, i64(0))); }

class EntryBuilder {
 public:
  EntryBuilder(const Signature& signature, const Buffers& buffers) : signature_(signature) {
    for (const Parameter& parameter : signature.parameters) {
      if (parameter.kind == Parameter::Kind::Array)
        arrays_.push_back(&passed_.emplace_back(buffers.at(parameter.name).as_passed()));
    }
  }

  // Comparing each pair would take too much code, or too much time.
  [[nodiscard]] std::vector<std::string> arrays_to_sort() const {
    const size_t written = std::ranges::count_if(arrays_, &Buffer::is_mutable);
    std::vector<std::string> names;
    for (const Buffer* array : arrays_) names.push_back(array->name);
    return arrays_.size() > kMostUnsorted || written * arrays_.size() > kMostPairs ? names : std::vector<std::string>();
  }

  Body run(bool compares_pairs) {
    for (const Buffer* array : arrays_) check_kind(*array);
    for (const Size& size : signature_.sizes) bind(size);
    for (const Requirement& requirement : signature_.requirements) {
      if (!requirement.message.empty()) check(requirement.condition, requirement.message);
    }
    for (const Buffer* array : arrays_) check_layout(*array);
    for (size_t i = 0; compares_pairs && i < arrays_.size(); ++i) {
      for (size_t earlier = 0; earlier < i; ++earlier) check_apart(*arrays_[earlier], *arrays_[i]);
    }
    return std::move(body_);
  }

 private:
  void check(const Expr& condition, const std::string& message, const Expr& found = {}, const Expr& expected = {}) {
    if (!is_true(condition)) body_.emplace_back(Assert{condition, message, found, expected});
  }

  void check_equal(const Expr& found, const Expr& expected, const std::string& message) {
    check(eq(found, i64(expected)), message, found, i64(expected));
  }

  Expr named(const std::string& name, const Expr& value) {
    body_.emplace_back(Let{variable(name, value.scalar()), value});
    return body_.back().as<Let>()->var;
  }

  void check_kind(const Buffer& array) {
    check(is_set(field(array, ArrayField::Present)), array.name + " is a null pointer");
    check(eq(field(array, ArrayField::Device), i64(PLAIT_CPU)), array.name + " is not in host memory");
    const int64_t type = type_code_of(array.scalar) | (bits_of(array.scalar) << 8) | (1 << 16);
    check(eq(field(array, ArrayField::Type), i64(type)),
          fmt::format("{} must hold {}", array.name, to_string(array.scalar)));
    check_equal(field(array, ArrayField::Rank), static_cast<int64_t>(array.rank()),
                array.name + " has the wrong number of dimensions");
    if (array.rank() > 0) check(is_set(field(array, ArrayField::HasShape)), array.name + " has no shape");
  }

  void bind(const Size& size) {
    const auto array = std::ranges::find(arrays_, size.parameter, &Buffer::name);
    Expr given = size.dimension < 0 ? i64(variable(size.name)) : field(**array, ArrayField::Extent, size.dimension);
    if (size.offset > 0 && !size.value.is(Op::Const))
      check(le(i64(size.offset), given),
            fmt::format("dimension {} of {} is out of range", size.dimension, size.parameter), given, i64(size.offset));
    given = (given - i64(size.offset)) / i64(size.factor);
    if (size.value.is(Op::Const)) {
      if (size.dimension < 0)
        check_equal(given, size.value, fmt::format("{} is not the size that the kernel was compiled for", size.name));
      return;
    }
    check(both(le(i64(0), given), le(given, i64(kLargestSize))),
          fmt::format("{}: the size {} is outside 0..2^48", size.parameter, size.name), given, i64(kLargestSize));
    if (size.dimension >= 0) named(size.name, cast(Scalar::Index, given));
  }

  void check_layout(const Buffer& array) {
    Expr dense = i64(1);
    Exprs strides(array.rank());
    Exprs is_empty;
    for (size_t d = array.rank(); d-- > 0;) {
      const Expr extent = i64(array.extents[d]);
      if (std::ranges::none_of(signature_.sizes, [&](const Size& size) {
            return size.value.is(Op::Var) && size.factor == 1 && size.parameter == array.name &&
                   size.dimension == static_cast<int>(d);
          })) {
        check_equal(field(array, ArrayField::Extent, d), extent,
                    fmt::format("dimension {} of {} must be {}", d, array.name, to_string(array.extents[d])));
      }
      const Expr given =
          select(is_set(field(array, ArrayField::HasStrides)), field(array, ArrayField::Stride, d), dense);
      // The kernel counts a complex array in parts.
      const int64_t parts = is_complex(array.scalar) ? 2 : 1;
      strides[d] = i64(named(stride_of(array.name, d)->name, cast(Scalar::Index, given * i64(parts)))) / i64(parts);
      dense = dense * extent;
      is_empty.push_back(eq(extent, i64(0)));
    }
    const Expr empty = named(array.name + ".empty", any_of(is_empty));
    const Expr address = field(array, ArrayField::Address);
    const Expr bytes = i64(bytes_of(array.scalar));
    check(either(empty, is_set(address)), array.name + " has no data");
    check(either(empty, eq(address % i64(bytes_of(part_type(array.scalar))), i64(0))),
          array.name + " is not aligned to its element size");
    const auto is_single = [&](size_t d) { return le(i64(array.extents[d]), i64(1)); };
    if (array.rank() > 0) {
      check(any_of({empty, is_single(array.rank() - 1), eq(strides.back(), i64(1))}),
            fmt::format("the last dimension of {} must be dense", array.name), strides.back(), i64(1));
    }
    Expr lowest = i64(0);
    Expr highest = i64(1);
    Exprs distinct;
    const auto clears = [&](size_t a, size_t b) {
      return le(apply(Op::Abs, {strides[b]}) * i64(array.extents[b]), apply(Op::Abs, {strides[a]}));
    };
    for (size_t d = 0; d < array.rank(); ++d) {
      const Expr reach = strides[d] * i64(array.extents[d] - 1);
      lowest = lowest + min(reach, i64(0));
      highest = highest + max(reach, i64(0));
      distinct.push_back(either(is_single(d), is_set(strides[d])));
      for (size_t other = 0; other < d; ++other)
        distinct.push_back(any_of({is_single(d), is_single(other), clears(d, other), clears(other, d)}));
    }
    if (array.is_mutable() && array.rank() > 1)
      check(either(empty, all_of(distinct)), array.name + " is written, and its strides make its cells overlap");
    named(array.name + ".begin", address + lowest * bytes);
    named(array.name + ".end", address + highest * bytes);
  }

  void check_apart(const Buffer& a, const Buffer& b) {
    if (!a.is_mutable() && !b.is_mutable()) return;
    const auto part = [](const Buffer& array, const std::string& name) {
      return variable(array.name + name, name == ".empty" ? Scalar::Bool : Scalar::I64);
    };
    check(any_of({part(a, ".empty"), part(b, ".empty"), le(part(a, ".end"), part(b, ".begin")),
                  le(part(b, ".end"), part(a, ".begin"))}),
          fmt::format("{} is written, and overlaps {}", (b.is_mutable() ? b : a).name, (b.is_mutable() ? a : b).name));
  }

  const Signature& signature_;
  std::deque<Buffer> passed_;
  std::vector<const Buffer*> arrays_;
  Body body_;
};

}  // namespace

Expr stride_of(const std::string& array, size_t dimension) {
  return variable(fmt::format("{}.stride{}", array, dimension));
}

void add_entry(Nest& nest, bool can_sort) {
  EntryBuilder builder(nest.signature, nest.buffers);
  if (can_sort) nest.sorted_arguments = builder.arrays_to_sort();
  nest.entry = builder.run(nest.sorted_arguments.empty());
}

}  // namespace plait
