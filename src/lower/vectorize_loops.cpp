#include <algorithm>
#include <numeric>
#include <set>

#include "ir/index.h"
#include "lower/coalesce.h"
#include "lower/lanes.h"
#include "lower/passes.h"

namespace plait {
namespace {

using SmallBuffers = std::map<std::string, int64_t>;

constexpr int64_t kTailLanes = 16;

// Whether `test` holds for the first few lanes.
bool is_tail(const Expr& test, const Expr& lane) {
  return test.is(Op::NonNeg) && !contains(test, Op::Load) && factor_of(test[0], lane) == -1;
}

// Turns the body of one vector loop into vector statements.
class Vectorizer {
 public:
  Vectorizer(Lowering& lowering, const For& loop, const SmallBuffers& small)
      : lowering_(lowering),
        lane_(loop.var),
        count_(static_cast<int>(loop.width)),
        lanes_(lane_, count_, lowering.target) {
    lanes_.small_buffers = small;
    lanes_.index_tables = lowering.index_tables;
    lanes_.loosely_checked = lowering.loosely_checked;
    lanes_.near_arrays = lowering.near_arrays;
  }

  Body run(Body body, Facts facts, const Expr& mask) {
    Body result;
    for (auto stmt = body.begin(); stmt != body.end(); ++stmt) {
      if (const auto* let = stmt->as<Let>(); let != nullptr && lanes_.varies(let->value)) {
        Body rest(std::make_move_iterator(stmt + 1), std::make_move_iterator(body.end()));
        substitute(rest, {{let->var, let->value}});
        append(result, run(std::move(rest), facts, mask));
        break;
      }
      if (stmt->as<Let>() != nullptr) learn(facts, *stmt);
      lanes_.enter(facts, mask);
      append(result, std::visit([&](auto& node) { return convert(std::move(node), facts, mask); },
                                static_cast<Stmt::variant&>(*stmt)));
    }
    return result;
  }

  // Some statement has to run one lane at a time.
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool has_slow_masks() const { return lanes_.has_slow_masks() && !masks_data_; }

 private:
  Expr all_lanes(const Expr& e) { return broadcast(lanes_.vector(e), count_); }

  Body convert(Let let, const Facts& /*facts*/, const Expr& /*mask*/) { return only(std::move(let)); }

  Body convert(Prefetch hint, const Facts& /*facts*/, const Expr& /*mask*/) {
    return only(Prefetch{hint.buffer, {lanes_.at(hint.indices[0], 0)}});
  }

  Body convert(Break exit, const Facts& /*facts*/, const Expr& /*mask*/) { return only(std::move(exit)); }

  // A Count, a DeviceStep or an Invoke.
  Body convert(const auto& /*other*/, const Facts& /*facts*/, const Expr& /*mask*/) {
    failed_ = true;
    return {};
  }

  // An i64 that moves by a small constant from lane to lane.
  [[nodiscard]] bool is_linear(const Expr& e) const {
    if (!lanes_.varies(e)) return true;
    if (e.scalar() == Scalar::Index) return std::abs(factor_of(e, lane_).value_or(kUnbounded)) < INT32_MAX;
    const bool adds = e.is(Op::Add) || e.is(Op::Sub) || (e.is(Op::Cast) && e[0].scalar() == Scalar::Index);
    return e.scalar() == Scalar::I64 && adds && e->height < 16 &&
           std::ranges::all_of(e->args, [this](const Expr& arg) { return is_linear(arg); });
  }

  // Whether it holds for all lanes if it does for the first and the last: lo <= v <= hi, where v cannot wrap between.
  [[nodiscard]] bool is_interval(const Expr& test) const {
    if (test.is(Op::Or)) return !lanes_.varies(test[0]) && is_interval(test[1]);
    return test.is(Op::And) && test[0].is(Op::Le) && test[1].is(Op::Le) && test[0][1] == test[1][0] &&
           test[0][0].is(Op::Const) && test[0][0]->value >= 0 && !lanes_.varies(test[1][1]) && is_linear(test[0][1]);
  }

  Body convert(Assert check, const Facts& /*facts*/, const Expr& mask) {
    if (!lanes_.varies(check.condition)) return only(std::move(check));
    const Expr last = is_true(mask) ? Expr(count_ - 1) : last_lanes_.contains(mask) ? last_lanes_.at(mask) : Expr();
    if (last && is_interval(check.condition)) {
      Body ends;
      for (const Expr& lane : {Expr(0), last})
        for_each_expr(ends.emplace_back(check), [&](Expr& e) { e = substitute(e, lane_, lane); });
      return ends;
    }
    const Expr holds = either(negate(mask), lanes_.vector(check.condition));
    if (!check.found) return only(Assert{across_lanes(Op::And, holds), check.message, {}, {}, check.out_of_memory});
    // Only a failing call pays for finding a value to report.
    const auto failing = [&](const Expr& e) {
      return across_lanes(Op::Max, select(holds, identity_of(Op::Max, e.scalar()), all_lanes(e)));
    };
    return only(Assert{across_lanes(Op::And, holds), check.message, failing(check.found), failing(check.expected)});
  }

  Body convert(If branch, const Facts& facts, const Expr& mask) {
    if (!lanes_.varies(branch.condition)) {
      const auto under = [&](Body body, const Expr& condition) {
        Facts inside = facts;
        inside.assume(condition);
        return run(std::move(body), inside, mask);
      };
      return only(If{branch.condition, under(std::move(branch.body), branch.condition),
                     under(std::move(branch.otherwise), negate(branch.condition))});
    }
    masks_data_ = masks_data_ || !is_affine(branch.condition);
    // A test on data is made once, before the statements can change it. Equal tests on counters stay equal.
    const bool is_steady = !contains(branch.condition, Op::Load);
    const Expr test =
        is_steady ? all_lanes(branch.condition) : variable(lowering_.fresh_name("mask"), Scalar::Bool, count_);
    Body result = is_steady ? Body() : only(Let{test, all_lanes(branch.condition)});
    // A loop ends when its last lane has left it.
    if (!branch.otherwise.empty() && branch.otherwise[0].as<Break>() != nullptr) {
      const Expr going = both(mask, test);
      result.emplace_back(
          If{across_lanes(Op::Or, going), run(std::move(branch.body), facts, going), std::move(branch.otherwise)});
      return result;
    }
    const auto add = [&](Body body, const Expr& condition, const Expr& lanes) {
      // Whatever is the same on all lanes runs unmasked, so it must not run when no lane does.
      const bool is_sure = is_true(mask) && facts.proves(lanes_.at(condition, 0));
      append(result,
             guarded(is_sure ? boolean(true) : across_lanes(Op::Or, lanes), run(std::move(body), facts, lanes)));
    };
    if (is_true(mask) && is_tail(branch.condition, lane_))
      last_lanes_[test] = min(branch.condition[0] + lane_, count_ - 1);
    add(std::move(branch.body), branch.condition, both(mask, test));
    add(std::move(branch.otherwise), negate(branch.condition), both(mask, negate(test)));
    return result;
  }

  Body convert(For loop, Facts facts, const Expr& mask) {
    if (lanes_.varies(loop.lo) || lanes_.varies(loop.hi)) {
      // Each lane counts from its own start, until the longest is done.
      const Expr extent = loop.hi - loop.lo;
      substitute(loop.body, {{loop.var, loop.lo + loop.var}});
      loop.lo = 0;
      loop.hi = extent;
      if (lanes_.varies(extent)) {
        loop.body = guarded(lt(loop.var, extent), std::move(loop.body));
        loop.hi = cast(Scalar::Index, across_lanes(Op::Max, select(mask, all_lanes(extent), constant(Scalar::I64, 0))));
      }
    }
    facts.bind(loop.var, loop.lo, loop.hi);
    loop.body = run(std::move(loop.body), facts, mask);
    return only(std::move(loop));
  }

  // Each lane gets its own copy, interleaved with the others.
  Body convert(Allocate allocate, const Facts& facts, const Expr& mask) {
    failed_ = failed_ || lanes_.varies(allocate.elements);
    const auto spread = [&](const Expr& e) {
      return e.is(Op::Load) && e->name == allocate.name ? load(e->name, e.scalar(), {e[0] * count_ + lane_}, e[1]) : e;
    };
    walk(allocate.body, [&](Stmt& stmt) {
      for_each_expr(stmt, [&](Expr& e) { e = reads(e, allocate.name) ? rewrite(e, spread) : e; });
      if (auto* store = stmt.as<Store>(); store != nullptr && store->buffer == allocate.name)
        store->indices[0] = store->indices[0] * count_ + lane_;
    });
    allocate.elements = allocate.elements * count_;
    constexpr int64_t kMostStackElements = 16384;
    if (allocate.elements.integer().value_or(kUnbounded) > kMostStackElements) allocate.memory = Memory::Heap;
    if (allocate.memory != Memory::Heap) lanes_.small_buffers[allocate.name] = allocate.elements->value;
    allocate.zeroed = true;
    allocate.body = run(std::move(allocate.body), facts, mask);
    return only(std::move(allocate));
  }

  // All lanes update one cell: they are combined first.
  Body reduce(Store store, const Expr& mask) {
    const auto combine =
        store.origin && store.origin->statement.reorderable ? store.origin->statement.combine : std::nullopt;
    const Expr target = load(store.buffer, store.value.scalar(), store.indices);
    const Expr neutral = neutral_of(combine.value_or(Op::Add), target.scalar());
    const bool is_plain = combine && store.value.is(*combine) && store.value[0] == target;
    const Expr term = is_plain ? store.value[1] : substitute(store.value, target, neutral);
    const auto is_total = [&](const Read& read) {
      return read.load->name == store.buffer && read.load[0] == target[0];
    };
    failed_ = failed_ || !combine || term == store.value || std::ranges::any_of(reads_in(term), is_total);
    store.value = apply(combine.value_or(Op::Add),
                        {target, across_lanes(combine.value_or(Op::Add), select(mask, all_lanes(term), neutral))});
    return only(std::move(store));
  }

  // Whether the form of `index` shows that each lane has a cell of its own.
  [[nodiscard]] bool are_apart(const Expr& index) const {
    if (const auto offsets = lanes_.pattern(index))
      return std::set(offsets->begin(), offsets->end()).size() == offsets->size();
    Linear moving(index);
    std::erase_if(moving.terms, [this](const Linear::Term& term) { return !lanes_.varies(term.atom); });
    // A counter is multiplied only by a stride or a size, and the proof has then told its cells apart.
    const auto steps_rows = [this](const Linear::Term& term) {
      return term.atom.is(Op::Mul) && std::ranges::count(term.atom->args, lane_) == 1 &&
             std::ranges::count_if(term.atom->args, [this](const Expr& arg) { return lanes_.varies(arg); }) == 1;
    };
    return moving.terms.size() == 1 && steps_rows(moving.terms[0]);
  }

  Body convert(Store store, const Facts& facts, const Expr& mask) {
    const Expr index = store.indices[0];
    if (!lanes_.varies(index)) return reduce(std::move(store), mask);
    // The proof lets the lanes of such a reduction meet, and earlier passes may have hidden that they do.
    const bool may_meet = store.origin && store.origin->statement.reorderable && !are_apart(index);
    failed_ = failed_ || store.atomic || may_meet;
    store.value = all_lanes(store.value);
    std::vector<int64_t> ascending(count_);
    std::iota(ascending.begin(), ascending.end(), 0);
    const auto pattern = lanes_.pattern(index);
    const bool is_masked = !is_true(mask);
    if (pattern == ascending) {
      store.indices = {lanes_.at(index, 0)};
      if (is_masked && lanes_.is_safe_unmasked(store.buffer, store.indices[0])) {
        store.value =
            select(mask, store.value, load(store.buffer, store.value.scalar(), store.indices, boolean(true), count_));
      } else if (is_masked) {
        lanes_.note_masked(store.value.scalar(), true);
        store.predicate = mask;
      }
    } else if (const Expr stride = contains(index, Op::Load) && !pattern ? Expr() : lanes_.stride(index)) {
      if (is_masked)
        lanes_.note_masked(store.value.scalar(),
                           std::abs(stride.integer().value_or(kUnbounded)) <= kWidestShuffledStride);
      store.indices = {lanes_.at(index, 0)};
      store.offsets = even_offsets(stride, count_);
      store.predicate = mask;
    } else if (!is_masked && !pattern && !contains(index, Op::Load)) {
      const Expr values = variable(lowering_.fresh_name("lanes"), store.value.scalar(), count_);
      Body result = only(Let{values, store.value});
      for (int lane = 0; lane < count_; ++lane)
        result.emplace_back(Store{store.buffer, {facts.simplify(lanes_.at(index, lane))}, shuffle({values}, {lane})});
      return result;
    } else {
      if (is_masked) lanes_.note_masked(store.value.scalar(), false);
      const auto [base, offsets] = lanes_.addresses(store.buffer, index);
      store.indices = {base};
      store.offsets = offsets;
      store.predicate = mask;
    }
    return only(std::move(store));
  }

  Lowering& lowering_;
  Expr lane_;
  int count_;
  Lanes lanes_;
  ExprMap<Expr> last_lanes_;  // of the masks that hold for the first few lanes
  bool failed_ = false;
  bool masks_data_ = false;
};

Body one_lane_at_a_time(For loop) {
  loop.kind = LoopKind::Serial;
  return only(std::move(loop));
}

Body vectorized(Lowering& lowering, For loop, const Facts& outside, const SmallBuffers& small);

// `loop` as up to `count` narrower vectors, one after the other.
Body in_parts(Lowering& lowering, For loop, int64_t width, const Expr& count, Facts facts, const SmallBuffers& small) {
  For parts{variable(lowering.fresh_name("part")), 0, facts.simplify(min(count, loop.width / width))};
  substitute(loop.body, {{loop.var, parts.var * width + loop.var}});
  loop.hi = loop.width = width;
  facts.bind(parts.var, parts.lo, parts.hi);
  parts.body = vectorized(lowering, std::move(loop), facts, small);
  return only(std::move(parts));
}

// The lanes of one register, if `loop` is a tail of several whose length is not known, and 0 if not. Masks on all of
// them would cost as much when most are idle, and are much more code.
int64_t lanes_of_a_wide_tail(const For& loop, const Target& target, const SmallBuffers& small) {
  const auto* guard = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
  if (guard == nullptr || !guard->otherwise.empty() || !is_tail(guard->condition, loop.var) ||
      last_lane_passing(guard->condition, loop.var) || target.masked_bytes == 0)
    return 0;
  int64_t narrowest = target.vector_bytes;
  for (const Stmt& stmt : guard->body) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || small.contains(store->buffer) || factor_of(store->indices[0], loop.var) != 1) return 0;
    narrowest = std::min<int64_t>(narrowest, bytes_of(store->value.scalar()));
    for (const Read& read : reads_in(store->value)) {
      if (small.contains(read.load->name)) return 0;
    }
  }
  const int64_t lanes = target.vector_bytes / narrowest;
  return loop.width > lanes && loop.width % lanes == 0 && lanes > 1 ? lanes : 0;
}

Body vectorized(Lowering& lowering, For loop, const Facts& outside, const SmallBuffers& small) {
  if (const int64_t lanes = lanes_of_a_wide_tail(loop, lowering.target, small)) {
    // Whole ones go unmasked, as some processors fetch nothing ahead for masked loads.
    const If guard = *loop.body[0].as<If>();
    const Expr whole = max(guard.condition[0] + loop.var + 1, 0) / lanes;
    For rest = loop;
    loop.body = guard.body;
    Body result = in_parts(lowering, loop, lanes, whole, outside, small);
    substitute(rest.body, {{rest.var, whole * lanes + rest.var}});
    rest.hi = rest.width = lanes;
    append(result, guarded(outside.simplify(lt(whole, loop.width / lanes)),
                           vectorized(lowering, std::move(rest), outside, small)));
    return result;
  }
  Facts facts = outside;
  facts.bind(loop.var, 0, loop.width);
  Vectorizer whole(lowering, loop, small);
  Body result = whole.run(loop.body, facts, boolean(true));
  if (whole.failed()) return one_lane_at_a_time(std::move(loop));
  if (!whole.has_slow_masks()) return result;

  // The target cannot mask these accesses, so a partial vector is narrowed, or else runs as a scalar loop.
  const auto* guard = loop.body.size() == 1 ? loop.body[0].as<If>() : nullptr;
  const auto is_linear = [&](const Expr& test) {
    return !mentions(test, loop.var) || (test.is(Op::NonNeg) && factor_of(test[0], loop.var));
  };
  if (guard == nullptr || !guard->otherwise.empty() || !std::ranges::all_of(conjuncts(guard->condition), is_linear))
    return one_lane_at_a_time(std::move(loop));
  if (const auto last = last_lane_passing(guard->condition, loop.var); last && *last > 0 && *last < loop.width) {
    loop.hi = loop.width = *last + 1;
    loop.body = Body(guard->body);
    return vectorized(lowering, std::move(loop), outside, small);
  }
  const Expr is_full = outside.simplify(
      both(substitute(guard->condition, loop.var, 0), substitute(guard->condition, loop.var, loop.width - 1)));
  Vectorizer full(lowering, loop, small);
  result = is_false(is_full) ? Body() : full.run(guard->body, facts, boolean(true));
  if (result.empty() || full.has_slow_masks()) return one_lane_at_a_time(std::move(loop));
  if (loop.width < 4 * kTailLanes || loop.width % kTailLanes != 0)
    return only(If{is_full, std::move(result), one_lane_at_a_time(std::move(loop))});
  // Most of a long one still fills short vectors.
  const int64_t count = loop.width / kTailLanes;
  return only(If{is_full, std::move(result), in_parts(lowering, std::move(loop), kTailLanes, count, outside, small)});
}

void vectorize_in(Lowering& lowering, Body& body, Facts facts, SmallBuffers small) {
  Body result;
  for (Stmt& stmt : body) {
    auto* loop = stmt.as<For>();
    if (loop != nullptr && loop->kind == LoopKind::Vector) {
      append(result, vectorized(lowering, std::move(*loop), facts, small));
      continue;
    }
    if (const auto* allocate = stmt.as<Allocate>(); allocate != nullptr && allocate->memory != Memory::Heap)
      small[allocate->name] = allocate->elements->value;
    Facts inside = facts;
    learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
    const bool shares_all = loop != nullptr && loop->kind == LoopKind::Parallel;
    for_each_body(stmt,
                  [&](Body& inner) { vectorize_in(lowering, inner, inside, shares_all ? SmallBuffers() : small); });
    result.push_back(std::move(stmt));
  }
  body = std::move(result);
}

}  // namespace

void vectorize_loops(Lowering& lowering) {
  for (const auto& [name, array] : lowering.nest.buffers) {
    if (array.kind == BufferKind::Table ||
        (array.is_argument() && array.rank() == 1 && array.extents[0].integer().value_or(kUnbounded) < kLargest32))
      lowering.near_arrays.insert(name);
  }
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store == nullptr || lowering.nest.buffers.at(store->buffer).kind != BufferKind::Let || store->value.lanes() > 1)
      return;
    if (std::ranges::all_of(reads_in(store->value),
                            [&](const Read& read) { return lowering.index_tables.contains(read.load->name); }))
      lowering.index_tables.insert(store->buffer);
  });
  vectorize_in(lowering, lowering.nest.body, lowering.nest.signature.facts(), {});
}

}  // namespace plait
