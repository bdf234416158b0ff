#include <algorithm>
#include <bit>

#include "ir/index.h"
#include "lower/coalesce.h"
#include "lower/lanes.h"

namespace plait {
namespace {

// Which of `width` elements from `first` some active lane needs.
Expr needed_elements(const std::vector<std::vector<int64_t>>& offsets, const Expr& mask, int64_t first, int64_t width) {
  const int64_t nobody = mask.lanes();
  std::vector<std::vector<int64_t>> layers;
  for (const std::vector<int64_t>& list : offsets) {
    for (int64_t lane = 0; lane < mask.lanes(); ++lane) {
      const int64_t element = list[lane] - first;
      if (element < 0 || element >= width) continue;
      const auto is_free = [&](const std::vector<int64_t>& picks) {
        return picks[element] == nobody || picks[element] == lane;
      };
      const auto layer = std::ranges::find_if(layers, is_free);
      (layer != layers.end() ? *layer : layers.emplace_back(width, nobody))[element] = lane;
    }
  }
  // A pixel at a border stands in for many lanes, so it is cheaper to ask for each of its elements.
  if (std::ssize(layers) > 2 * width) {
    Exprs elements;
    for (int64_t element = 0; element < width; ++element) {
      std::vector<int64_t> readers(mask.lanes(), nobody);
      for (const std::vector<int64_t>& picks : layers) {
        if (picks[element] != nobody) readers[picks[element]] = picks[element];
      }
      elements.push_back(across_lanes(Op::Or, shuffle({mask, boolean(false, mask.lanes())}, readers)));
    }
    return shuffle(elements, counting(0, width));
  }
  Expr needed = boolean(false, static_cast<int>(width));
  for (const std::vector<int64_t>& picks : layers)
    needed = either(needed, shuffle({mask, boolean(false, mask.lanes())}, picks));
  return needed;
}

}  // namespace

Expr even_offsets(const Expr& stride, int lanes) {
  const int64_t step = stride.integer().value_or(1);
  std::vector<int64_t> offsets(lanes);
  for (int lane = 0; lane < lanes; ++lane) offsets[lane] = lane * step;
  if (!stride.is(Op::Const)) return constant_lanes(Scalar::I64, offsets) * cast(Scalar::I64, stride);
  return constant_lanes(std::abs(offsets.back()) < INT32_MAX ? Scalar::I32 : Scalar::I64, offsets);
}

Expr stride_of_offsets(const Expr& offsets) {
  const bool is_scaled = offsets.is(Op::Mul) && offsets[1].is(Op::Broadcast) && offsets[1][0].is(Op::Cast) &&
                         offsets[1][0][0].scalar() == Scalar::Index;
  const auto values = lanes_of_constant(offsets);
  const Expr stride = is_scaled ? offsets[1][0][0] : values ? Expr((*values)[1]) : Expr();
  return stride && even_offsets(stride, offsets.lanes()) == offsets ? stride : Expr();
}

Exprs shuffled_loads(const Expr& like, const Expr& start, const std::vector<std::vector<int64_t>>& offsets,
                     const Expr& predicate) {
  int64_t least = offsets[0][0];
  int64_t most = least;
  for (const std::vector<int64_t>& list : offsets) {
    least = std::min(least, std::ranges::min(list));
    most = std::max(most, std::ranges::max(list));
  }
  const int64_t span = most - least + 1;
  const auto width =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(span, std::ssize(offsets[0])))));
  Exprs sources;
  std::vector<std::vector<int64_t>> picks = offsets;
  for (int64_t from = least; from <= most; from += width) {
    const int64_t first = std::min(from, most + 1 - width);
    for (size_t i = 0; i < offsets.size(); ++i) {
      for (size_t lane = 0; lane < offsets[i].size(); ++lane) {
        if (offsets[i][lane] >= from) picks[i][lane] = (std::ssize(sources) * width) + offsets[i][lane] - first;
      }
    }
    const Expr wanted = predicate.lanes() == 1 ? predicate : needed_elements(offsets, predicate, first, width);
    sources.push_back(load(like->name, like.scalar(), {start + first}, wanted, static_cast<int>(width)));
  }
  Exprs vectors;
  for (const std::vector<int64_t>& list : picks) vectors.push_back(shuffle(sources, list));
  return vectors;
}

}  // namespace plait
