#include "lower/lanes.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "ir/index.h"
#include "lower/coalesce.h"

namespace plait {
namespace {

constexpr int64_t kFarthestNeighbour = 64;

std::vector<int64_t> counting(int64_t first, int64_t count) {
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

}  // namespace

Expr constant_lanes(Scalar scalar, const std::vector<int64_t>& values) {
  Exprs constants;
  for (const int64_t value : values) constants.push_back(constant(scalar, value));
  return shuffle(constants, counting(0, std::ssize(values)));
}

std::optional<std::vector<int64_t>> lanes_of_constant(const Expr& vector) {
  if (!vector.is(Op::Shuffle) ||
      !std::ranges::all_of(vector->args, [](const Expr& arg) { return arg.is(Op::Const) && arg.lanes() == 1; }))
    return std::nullopt;
  std::vector<int64_t> values;
  for (const int64_t pick : vector->numbers) values.push_back(vector[pick]->value);
  return values;
}

std::optional<int64_t> last_lane_passing(const Expr& test, const Expr& lane) {
  return test.is(Op::NonNeg) ? (test[0] + lane).integer() : std::nullopt;
}

Expr across_lanes(Op op, Expr vector) {
  Expr left_over;
  while (vector.lanes() > 1) {
    const int half = vector.lanes() / 2;
    if (vector.lanes() % 2 != 0) {
      const Expr last = shuffle({vector}, {vector.lanes() - 1});
      left_over = left_over ? apply(op, {left_over, last}) : last;
    }
    vector = apply(op, {shuffle({vector}, counting(0, half)), shuffle({vector}, counting(half, half))});
  }
  return left_over ? apply(op, {vector, left_over}) : vector;
}

void Lanes::enter(const Facts& facts, const Expr& mask) {
  facts_ = facts;
  mask_ = mask;
  done_.clear();
}

bool Lanes::varies(const Expr& e) const {
  if (e->height < 16) return mentions(e, lane_);
  if (const auto found = tall_ones_.find(e); found != tall_ones_.end()) return found->second;
  const bool result = std::ranges::any_of(e->args, [this](const Expr& arg) { return varies(arg); });
  return tall_ones_[e] = result;
}

Expr Lanes::vector(const Expr& e) {
  if (const auto found = done_.find(e); found != done_.end()) return found->second;
  if (!varies(e)) return e;
  Expr result = convert(e);
  return done_[e] = std::move(result);
}

Expr Lanes::convert(const Expr& e) {
  if (e.scalar() == Scalar::Index) return cast(Scalar::I64, indices(e, fits_32_bits(e) ? Scalar::I32 : Scalar::I64));
  if (e.is(Op::Load)) return vector_load(e);
  if (e.is(Op::NonNeg) || e.is(Op::IsZero)) return comparison(e);
  if (e.is(Op::Cast) && e[0].scalar() == Scalar::Index)
    return cast(e.scalar(), indices(e[0], fits_32_bits(e[0]) ? Scalar::I32 : Scalar::I64));
  if (Expr narrow = e.is(Op::Le) && e[0].scalar() == Scalar::I64 ? narrow_comparison(e) : Expr()) return narrow;
  Exprs args;
  for (const Expr& arg : e->args)
    args.push_back(arg.scalar() == Scalar::Index && !varies(arg) ? cast(Scalar::I64, arg) : vector(arg));
  return rebuild(e, std::move(args));
}

// The check of a narrow index needs no wide lanes.
Expr Lanes::narrow_comparison(const Expr& e) {
  const bool is_upper_limit = varies(e[0]);
  const Expr& wide = e[is_upper_limit ? 0 : 1];
  const Expr& limit = e[is_upper_limit ? 1 : 0];
  if (varies(limit) || !wide.is(Op::Cast) || !is_integer(wide[0].scalar()) || bits_of(wide[0].scalar()) > 32 ||
      wide[0].scalar() == Scalar::U32)
    return {};
  const Expr value = cast(Scalar::I32, vector(wide[0]));
  const Expr lowest = constant(Scalar::I64, INT32_MIN);
  const Expr highest = constant(Scalar::I64, INT32_MAX);
  return is_upper_limit ? both(le(lowest, limit), le(value, cast(Scalar::I32, min(limit, highest))))
                        : both(le(limit, highest), le(cast(Scalar::I32, max(limit, lowest)), value));
}

std::pair<Expr, Expr> Lanes::uniform_and_varying(const Expr& e) const {
  Linear uniform(e);
  Linear varying;
  for (size_t i = uniform.terms.size(); i-- > 0;) {
    if (!varies(uniform.terms[i].atom)) continue;
    const Linear::Term term = uniform.take(i);
    varying.add(term.atom, term.factor);
  }
  return {uniform.expr(), varying.expr()};
}

// Sums may wrap on the way to a result that fits; what is compared or divided must fit itself.
bool Lanes::fits_32_bits(const Expr& e) const {
  if (facts_.lowest(e).value_or(-kUnbounded) < -kLargest32 || facts_.highest(e).value_or(kUnbounded) > kLargest32)
    return false;
  return std::ranges::all_of(Linear(e).terms, [this](const Linear::Term& term) {
    if (!varies(term.atom) || term.atom.is(Op::Var) || term.atom.is(Op::Opaque)) return true;
    return std::ranges::all_of(term.atom->args,
                               [this](const Expr& arg) { return arg.scalar() != Scalar::Index || fits_32_bits(arg); });
  });
}

Expr Lanes::indices(const Expr& e, Scalar type) {
  if (!varies(e)) return cast(type, e);
  if (const auto offsets = pattern(e)) return constant_lanes(type, *offsets) + cast(type, at(e, 0));
  if (e.is(Op::Opaque)) return cast(type, vector(e[0]));
  if (e.is(Op::Select)) return select(vector(e[0]), indices(e[1], type), indices(e[2], type));
  if (e.is(Op::Sum)) {
    const auto [uniform, varying] = uniform_and_varying(e);
    Expr sum = cast(type, uniform);
    for (const auto& [atom, factor] : Linear(varying).terms) sum = sum + indices(atom, type) * constant(type, factor);
    return sum;
  }
  Expr result = indices(e[0], type);
  for (size_t i = 1; i < e->args.size(); ++i) result = apply(e->op, {result, indices(e[i], type)});
  return result;
}

// The lowest 32 bits of an index of any size.
Expr Lanes::low_bits(const Expr& e) {
  if (!varies(e) || e.is(Op::Opaque) || fits_32_bits(e)) return indices(e, Scalar::I32);
  if (e.is(Op::Mul)) return low_bits(e[0]) * low_bits(e[1]);
  if (!e.is(Op::Sum)) return cast(Scalar::I32, indices(e, Scalar::I64));
  const auto [uniform, varying] = uniform_and_varying(e);
  Expr sum = cast(Scalar::I32, uniform);
  for (const auto& [atom, factor] : Linear(varying).terms)
    sum = sum + low_bits(atom) * constant(Scalar::I32, static_cast<int32_t>(factor));
  return sum;
}

Lanes::Addresses Lanes::addresses(const std::string& buffer, const Expr& index) {
  if (const auto offsets = pattern(index)) {
    const bool is_near = std::ranges::all_of(*offsets, [](int64_t offset) { return std::abs(offset) < kLargest32; });
    return {at(index, 0), constant_lanes(is_near ? Scalar::I32 : Scalar::I64, *offsets)};
  }
  const auto [uniform, varying] = uniform_and_varying(index);
  const bool fits = fits_32_bits(varying);
  if (fits || !near_arrays.contains(buffer))
    return {uniform, broadcast(indices(varying, fits ? Scalar::I32 : Scalar::I64), count_)};
  // Only the whole index is known to be small. Neighbours get the same offsets, and may then share their loads.
  Expr whole = index;
  for (const auto& [atom, factor] : Linear(varying).terms) {
    const bool is_shifted = atom.is(Op::Opaque) && atom[0].is(Op::Add) && atom[0][1].is(Op::Const) &&
                            bytes_of(atom[0].scalar()) >= 4 && atom[0][1]->value > 0 &&
                            atom[0][1]->value <= kFarthestNeighbour;
    if (is_shifted && factor <= kFarthestNeighbour && factor > 0)
      whole = whole + (opaque(atom[0][0], {}, {}) + atom[0][1]->value - atom) * factor;
  }
  const int64_t base = Linear(whole).offset % (kFarthestNeighbour * kFarthestNeighbour);
  return {base, broadcast(low_bits(whole - base), count_)};
}

Expr Lanes::comparison(const Expr& e) {
  const auto [uniform, varying] = uniform_and_varying(e[0]);
  const Op relation = e.is(Op::NonNeg) ? Op::Le : Op::Eq;
  if (!fits_32_bits(varying)) return apply(relation, {cast(Scalar::I64, -uniform), indices(varying, Scalar::I64)});
  const Expr limit = facts_.simplify(max(min(-uniform, kLargest32 + 1), -kLargest32 - 1));
  return apply(relation, {cast(Scalar::I32, limit), indices(varying, Scalar::I32)});
}

std::optional<std::vector<int64_t>> Lanes::pattern(const Expr& index, int first, int step) const {
  const auto stride = factor_of(index, lane_);
  if (!stride && contains(uniform_and_varying(index).second, Op::Opaque)) return std::nullopt;
  const Expr start = at(index, first);
  std::vector<int64_t> offsets;
  for (int lane = first; lane < count_; lane += step) {
    const auto offset = stride ? *stride * (lane - first) : constant_difference(at(index, lane), start);
    if (!offset) return std::nullopt;
    offsets.push_back(*offset);
  }
  return offsets;
}

bool Lanes::is_safe_unmasked(const std::string& buffer, const Expr& start) const {
  const auto small = small_buffers.find(buffer);
  // The range of an index from data may rest on a check that only the mask's lanes have made.
  return small != small_buffers.end() && !contains(start, Op::Opaque) &&
         facts_.proves(within(start, 0, small->second - count_ + 1));
}

void Lanes::note_masked(Scalar scalar, bool is_dense) {
  has_slow_masks_ = has_slow_masks_ || !is_dense || !target_.can_mask(scalar);
}

Expr Lanes::stride(const Expr& index) const {
  const Expr step = at(index, 1) - at(index, 0);
  const bool is_linear = std::ranges::all_of(Linear(uniform_and_varying(index).second).terms, [this](const auto& term) {
    return term.atom == lane_ || (term.atom.is(Op::Mul) && (term.atom[0] == lane_) != (term.atom[1] == lane_) &&
                                  varies(term.atom[0]) != varies(term.atom[1]));
  });
  return is_linear ? step : Expr();
}

// Reads lanes that are a few cells apart with whole vectors. Where only every second or fourth lane keeps its distance,
// as in x // 2 from an unknown start, each such class is read apart.
Expr Lanes::patterned_load(const Expr& e, const Expr& predicate) {
  for (int period = 1; period <= 4 && count_ % period == 0 && period < count_; period *= 2) {
    Exprs classes;
    for (int first = 0; first < period; ++first) {
      const auto offsets = pattern(e[0], first, period);
      if (!offsets) break;
      if (std::ranges::max(*offsets) - std::ranges::min(*offsets) >= kWidestShuffledStride * count_) return {};
      std::vector<int64_t> own;
      for (int lane = first; lane < count_; lane += period) own.push_back(lane);
      classes.push_back(shuffled_loads(e, at(e[0], first), {*offsets},
                                       predicate.lanes() > 1 ? shuffle({predicate}, own) : predicate)[0]);
    }
    std::vector<int64_t> picks;
    for (int lane = 0; lane < count_; ++lane) picks.push_back((lane % period * (count_ / period)) + (lane / period));
    if (std::ssize(classes) == period) return shuffle(classes, picks);
  }
  return {};
}

int64_t Lanes::spread_of(const Expr& index) const {
  const bool is_smooth = std::ranges::all_of(reads_in(uniform_and_varying(index).second), [this](const Read& read) {
    return index_tables.contains(read.load->name);
  });
  return static_cast<int64_t>(is_smooth ? Spread::Smooth : Spread::Unknown);
}

// Data chooses among a few cells, all proved to be in bounds. The Gather's `numbers` say how many, so that a back end
// may hold them in registers.
Expr Lanes::table_load(const Expr& e) {
  if (loosely_checked.contains(e->name)) return {};
  const auto [uniform, choice] = uniform_and_varying(e[0]);
  Expr by_lane = choice;
  int64_t first = 0;
  int64_t last = 0;
  for (const auto& [atom, factor] : Linear(choice).terms) {
    if (!atom.is(Op::Opaque)) continue;
    const int64_t lo = atom[1].integer().value_or(-kUnbounded);
    const int64_t hi = atom[2].integer().value_or(kUnbounded);
    // With two unknowns, the ends of their ranges need not be met together.
    if (by_lane != choice || !contains(atom[0], Op::Load) || lo < -kLargest32 || hi > kLargest32 || hi < lo ||
        factor < 1 || factor > kLargest32)
      return {};
    by_lane = choice - atom * factor;
    first = lo * factor;
    last = hi * factor;
  }
  const auto starts = by_lane == choice ? std::nullopt : pattern(by_lane);
  if (!starts) return {};
  first += std::ranges::min(*starts);
  last += std::ranges::max(*starts);
  if (first < -kLargest32 || last > kLargest32) return {};
  const Expr offsets = broadcast(indices(choice - by_lane, Scalar::I32), count_) +
                       constant_lanes(Scalar::I32, *starts) - constant(Scalar::I32, first);
  return seal({.op = Op::Gather,
               .scalar = e.scalar(),
               .lanes = count_,
               .value = spread_of(e[0]),
               .name = e->name,
               .args = {uniform + at(by_lane, 0) + first, offsets, boolean(true)},
               .numbers = {last - first + 1}});
}

// Lanes that a clamp holds back all read one element or pixel, and the others read consecutive ones.
Expr Lanes::clamped_load(const Expr& e) {
  const auto is_clamp = [](const Expr& index) { return index.is(Op::Min) || index.is(Op::Max); };
  const auto moving_part = [this](const Expr& index) {
    const auto moves = [this](const Expr& arg) { return varies(arg); };
    return std::ranges::count_if(index->args, moves) == 1 ? *std::ranges::find_if(index->args, moves) : Expr();
  };
  const Linear sum(uniform_and_varying(e[0]).second);
  const auto term = std::ranges::find_if(sum.terms, is_clamp, &Linear::Term::atom);
  if (term == sum.terms.end() || !target_.can_mask(e.scalar())) return {};
  const Expr& clamp = term->atom;
  const auto with = [&](const Expr& value) { return e[0] + (value - clamp) * term->factor; };
  Expr core = clamp;
  while (core && is_clamp(core)) core = moving_part(core);
  if (!core || pattern(with(core)) != counting(0, count_)) return {};
  const Expr moving = moving_part(clamp);
  Exprs limits = clamp->args;
  std::erase(limits, moving);
  const Expr limit = limits.size() == 1 ? limits[0] : apply(clamp->op, limits);
  const Expr is_free = expand_extremes(clamp.is(Op::Min) ? le(moving, limit) : le(limit, moving));
  return vector(select(is_free, load(e->name, e.scalar(), {with(moving)}, both(e[1], is_free)),
                       load(e->name, e.scalar(), {with(limit)}, both(e[1], negate(is_free)))));
}

// An index that wraps round is a choice between two runs of consecutive cells.
Expr Lanes::chosen_load(const Expr& e) {
  const auto [uniform, choice] = uniform_and_varying(e[0]);
  if (!choice.is(Op::Select) || !is_affine(choice[0]) || !target_.can_mask(e.scalar())) return {};
  const auto side = [&](const Expr& index, const Expr& test) {
    return load(e->name, e.scalar(), {uniform + index}, both(e[1], test));
  };
  return vector(select(choice[0], side(choice[1], choice[0]), side(choice[2], negate(choice[0]))));
}

// How many bits the magnitude of an i64 can have.
int Lanes::bits_needed(const Expr& e) const {
  const auto width = [](int64_t value) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(value))); };
  if (e.is(Op::Const)) return width(e->value < 0 ? ~e->value : e->value) + 1;
  if (e.is(Op::Cast) && e[0].scalar() == Scalar::Index && is_affine(e[0])) {
    return width(
        std::max<int64_t>({facts_.highest(e[0]).value_or(INT64_MAX), facts_.highest(-e[0]).value_or(INT64_MAX), 0}));
  }
  if (e.is(Op::Cast) && is_integer(e[0].scalar()) && e[0].scalar() != Scalar::Index) return bits_of(e[0].scalar());
  if (e.is(Op::Mul)) return bits_needed(e[0]) + bits_needed(e[1]);
  if (e.is(Op::Add) || e.is(Op::Sub)) return std::max(bits_needed(e[0]), bits_needed(e[1])) + 1;
  const bool shifts =
      e.is(Op::Shl) && e[1].is(Op::Cast) && e[1][0].scalar() == Scalar::Index && facts_.proves(within(e[1][0], 0, 32));
  return shifts ? bits_needed(e[0]) + 32 : 64;
}

// Whether an i64 is the lane plus values that are the same in all lanes, and too small to overflow.
bool Lanes::follows_lane(const Expr& e) const {
  const auto is_small = [this](const Expr& part) {
    return !varies(part) && part->height < 8 && bits_needed(part) <= 52;
  };
  if (e.is(Op::Cast)) return e[0].scalar() == Scalar::Index && is_affine(e[0]) && factor_of(e[0], lane_) == 1;
  return ((e.is(Op::Add) || e.is(Op::Sub)) && follows_lane(e[0]) && is_small(e[1])) ||
         (e.is(Op::Add) && is_small(e[0]) && follows_lane(e[1]));
}

// A remainder by more than the lanes wraps round at most once among them, wherever data makes it start.
Expr Lanes::wrapped_load(const Expr& e) {
  const auto [uniform, choice] = uniform_and_varying(e[0]);
  const Expr remainder = choice.is(Op::Opaque) ? choice[0] : choice;
  if (!remainder.is(Op::Mod) || varies(remainder[1]) || !target_.can_mask(e.scalar())) return {};
  const bool is_index = remainder.scalar() == Scalar::Index;
  if (!is_index && remainder.scalar() != Scalar::I64) return {};
  const Expr period = is_index                    ? remainder[1]
                      : remainder[1].is(Op::Cast) ? remainder[1][0]
                                                  : Expr(remainder[1].integer().value_or(0));
  if (period.scalar() != Scalar::Index || !facts_.proves(le(count_, period)) ||
      !(is_index ? factor_of(remainder[0], lane_) == 1 : follows_lane(remainder[0])))
    return {};
  const Expr place = substitute(choice, lane_, 0) + lane_;
  const auto side = [&](const Expr& index, const Expr& test) {
    return load(e->name, e.scalar(), {uniform + index}, both(e[1], test));
  };
  // A load that no lane needs is still very slow if it points at a page that is not mapped.
  const Expr back = select(lt(period, at(place, 0) + count_), period, 0);
  return vector(select(lt(place, period), side(place, lt(place, period)), side(place - back, le(period, place))));
}

Expr Lanes::vector_load(const Expr& e) {
  // With no mask to be had, lanes past a known last one may as well read its cell.
  const auto last = last_lane_passing(e[1], lane_);
  if (last && *last >= 0 && is_true(mask_) && !target_.can_mask(e.scalar()))
    return vector(load(e->name, e.scalar(), {substitute(e[0], lane_, min(lane_, *last))}));
  const Expr predicate = both(mask_, vector(e[1]));
  if (is_false(predicate)) return constant(e.scalar(), 0, count_);
  if (!varies(e[0])) return load(e->name, e.scalar(), {e[0]}, across_lanes(Op::Or, predicate));
  const bool is_masked = predicate.lanes() > 1;
  if (pattern(e[0]) == counting(0, count_)) {
    const Expr start = at(e[0], 0);
    if (is_safe_unmasked(e->name, start)) return load(e->name, e.scalar(), {start}, boolean(true), count_);
    if (is_masked) note_masked(e.scalar(), true);
    return load(e->name, e.scalar(), {start}, predicate, count_);
  }
  if (Expr wrapped = pattern(e[0]) ? Expr() : wrapped_load(e)) return wrapped;
  if (is_true(predicate)) {
    if (Expr looked_up = table_load(e)) return looked_up;
  }
  if (const Expr step = stride(e[0])) {
    if (is_masked) note_masked(e.scalar(), std::abs(step.integer().value_or(kUnbounded)) <= kWidestShuffledStride);
    return seal({.op = Op::Gather,
                 .scalar = e.scalar(),
                 .lanes = count_,
                 .value = static_cast<int64_t>(Spread::Even),
                 .name = e->name,
                 .args = {at(e[0], 0), even_offsets(step, count_), predicate}});
  }
  if (Expr shuffled = is_masked && !target_.can_mask(e.scalar()) ? Expr() : patterned_load(e, predicate))
    return shuffled;
  if (Expr clamped = clamped_load(e)) return clamped;
  if (Expr chosen = chosen_load(e)) return chosen;
  if (!is_masked) {
    if (!contains(uniform_and_varying(e[0]).second, Op::Opaque)) {
      Exprs cells;
      for (int lane = 0; lane < count_; ++lane)
        cells.push_back(load(e->name, e.scalar(), {facts_.simplify(at(e[0], lane))}, predicate));
      return shuffle(cells, counting(0, count_));
    }
  }
  // A tail is better off without gathers, but a test on data has no other way.
  if (is_masked && (is_affine(e[1]) || target_.masked_bytes == 0)) note_masked(e.scalar(), false);
  const auto [base, offsets] = addresses(e->name, e[0]);
  return seal({.op = Op::Gather,
               .scalar = e.scalar(),
               .lanes = count_,
               .value = spread_of(e[0]),
               .name = e->name,
               .args = {base, offsets, predicate}});
}

}  // namespace plait
