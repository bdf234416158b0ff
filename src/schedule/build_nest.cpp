#include "schedule/build_nest.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "ir/exits.h"
#include "ir/index.h"
#include "ir/tree_sums.h"
#include "normalize/normalize.h"
#include "poly/ragged_rows.h"
#include "schedule/allocate.h"
#include "schedule/directives.h"
#include "schedule/gpu.h"
#include "schedule/groups.h"
#include "schedule/redirect.h"

namespace plait {
namespace {

constexpr int64_t kMostCopies = 4096;
constexpr int64_t kMostLanes = 256;
constexpr int64_t kLargestRegisterTile = 16384;
constexpr int64_t kLargestStackBytes = 1 << 20;

bool in_same_loop(const Placed& a, const Placed& b, size_t depth) {
  return a.path.size() > depth && b.path.size() > depth && a.path[depth].var == b.path[depth].var;
}

// Puts the statements in the order of the nest's text.
class Sequencer {
 public:
  Sequencer(Plan& plan, Resolver& resolver) : plan_(plan), resolver_(resolver) {}

  PlacedList run() {
    // Readers first, so that a long chain does not resolve by deep recursion.
    for (Stage& stage : std::views::reverse(plan_.stages)) resolver_.resolve(stage);
    for (Stage& stage : plan_.stages) {
      if (!stage.compute) add(stage);
    }
    for (Stage& stage : std::views::reverse(plan_.stages)) add(stage);
    for (Stage& stage : plan_.stages) {
      const Resolver::Resolved& resolved = resolver_.resolve(stage);
      if (resolved.start)
        add_at_top(*resolved.start, *resolved.body, shared_depth({&*resolved.start, &*resolved.body}) + 1);
      for (const Placed& early : std::views::reverse(resolved.early)) add_at_top(early, *resolved.body, early.attached);
    }
    return order_;
  }

 private:
  void add(Stage& stage) {
    if (!added_.insert(&stage).second) return;
    const Resolver::Resolved& resolved = resolver_.resolve(stage);
    if (!resolved.body) return;
    const Placed& body = *resolved.body;
    if (stage.compute && !stage.compute->stage.empty()) add(plan_.stage(stage.compute->stage, {}));
    size_t depth = resolved.level.size();
    if (const auto partner = std::ranges::find(plan_.stages, stage.partner, &Stage::name);
        partner != plan_.stages.end()) {
      const Resolver::Resolved& other = resolver_.resolve(*partner);
      if (other.level != resolved.level || partner->compute.has_value() != stage.compute.has_value()) {
        schedule_error(
            fmt::format("{} and {} share loops, but are computed at different levels", stage.name, partner->name),
            stage.first_loop_directive.value_or(Span()));
      }
      if (stage.compute) add(*partner);
      if (other.body) depth = std::max(depth, shared_depth({&body, &*other.body}));
    }
    if (!stage.compute) return order_.push_back(&body);
    insert_by_rank(body, depth, resolved.follows_host || depth > resolved.level.size());
  }

  // Among what the first `depth` loops hold, before the first that has anything later, or after the last that has
  // anything earlier.
  void insert_by_rank(const Placed& placed, size_t depth, bool after) {
    const Exprs loops = variables_of(std::span(placed.path).first(depth));
    const auto is_there = [&](const Placed* other) { return is_inside(*other, loops); };
    const auto begin = std::ranges::find_if(order_, is_there);
    const auto end = std::find_if_not(begin, order_.end(), is_there);
    auto place = std::find_if(begin, end, [&](const Placed* other) { return other->rank > placed.rank; });
    if (after) {
      place =
          std::find_if(std::make_reverse_iterator(end), std::make_reverse_iterator(begin), [&](const Placed* other) {
            return other->rank < placed.rank;
          }).base();
    }
    while (place != begin && place != end && in_same_loop(**place, **(place - 1), depth)) place += after ? 1 : -1;
    order_.insert(place, &placed);
  }

  // Before everything in the first `depth` loops of `anchor`.
  void add_at_top(const Placed& placed, const Placed& anchor, size_t depth) {
    const Exprs loops = variables_of(std::span(anchor.path).first(std::min(depth, anchor.path.size())));
    const auto is_there = [&](const Placed* other) {
      return depth > anchor.path.size() ? other == &anchor : is_inside(*other, loops);
    };
    order_.insert(std::ranges::find_if(order_, is_there), &placed);
  }

  Plan& plan_;
  Resolver& resolver_;
  PlacedList order_;
  std::set<const Stage*> added_;
};

class TreeBuilder {
 public:
  TreeBuilder(Plan& plan, const PlacedList& order, const std::vector<Allocation>& allocations)
      : plan_(plan), order_(order) {
    for (const Placed* placed : order) {
      pending_.push_back(placed->guards);
      for (const Collapse& collapse : placed->collapses) {
        for (const Expr& member : collapse.members) collapses_[member] = &collapse;
      }
    }
    for (const Allocation& allocation : allocations) {
      allocations_.emplace(allocation.first, &allocation);
      lifetimes_[allocation.name] = allocation.storage.lifetime;
      check_memory(allocation);
    }
  }

  Body run() { return sequence(0, order_.size(), {0, plan_.algorithm.signature.facts()}); }

 private:
  struct Context {
    size_t depth = 0;
    Facts facts;
    int64_t copies = 1;
    bool in_lanes = false;
  };

  void check_memory(const Allocation& allocation) {
    const StoragePlan& wishes = plan_.storage[allocation.name];
    if (wishes.memory != Memory::Register && wishes.memory != Memory::Stack) return;
    const bool in_registers = wishes.memory == Memory::Register;
    double bytes = bytes_of(plan_.buffers.at(allocation.name).scalar);
    for (const Expr& extent : allocation.storage.extents) {
      if (!extent.is(Op::Const)) {
        schedule_error(fmt::format("{} has no constant bound on its size, which {} storage needs", allocation.name,
                                   to_string(wishes.memory)),
                       wishes.where, "compute and store it inside a tile");
      }
      bytes *= static_cast<double>(extent->value);
    }
    // A GPU's threads divide a tile among them, and lowering judges what each one gets.
    const bool is_spread = std::ranges::any_of(order_[allocation.last]->path, [&](const Range& loop) {
      return plan_.marks[loop.var].binding != Binding::None;
    });
    if (!is_spread && bytes > static_cast<double>(in_registers ? kLargestRegisterTile : kLargestStackBytes)) {
      schedule_error(
          fmt::format("{} takes {} bytes, too many for {} storage", allocation.name, bytes, to_string(wishes.memory)),
          wishes.where, "use a smaller tile, or the heap");
    }
    if (in_registers) unroll_indexing_loops(allocation, wishes.where);
  }

  void unroll_indexing_loops(const Allocation& allocation, const Span& where) {
    for (const Placed* user : std::span(order_).first(allocation.last + 1).subspan(allocation.first)) {
      if (plan_.storage[user->store.buffer].is_conversion) continue;
      const auto unroll = [&](const Exprs& cell, auto&&...) {
        for (const Range& loop : std::span(user->path).subspan(allocation.depth)) {
          LoopMark& mark = plan_.marks[loop.var];
          if (std::ranges::none_of(cell, [&](const Expr& index) { return mentions(index, loop.var); })) continue;
          if (mark.kind == LoopKind::Parallel && mark.binding == Binding::None) {
            throw Error(ErrorKind::Illegal,
                        fmt::format("{} is private to a thread, and the threads of {} would share it", allocation.name,
                                    plain_name(loop.var->name)),
                        where);
          }
          if (mark.kind == LoopKind::Serial && mark.binding == Binding::None)
            mark = {LoopKind::Unrolled, where, mark.instance};
        }
      };
      user->for_each_read(allocation.name, unroll);
      if (user->store.buffer == allocation.name) unroll(user->store.indices);
    }
  }

  [[nodiscard]] size_t end_of_child(size_t first, size_t last, size_t depth) const {
    size_t stop = first + 1;
    while (stop < last && in_same_loop(*order_[first], *order_[stop], depth)) ++stop;
    return stop;
  }

  // The statements `first` to `last`, which share the loops of `context`.
  Body sequence(size_t first, size_t last, const Context& context) {
    Body body;
    while (first < last) {
      size_t stop = end_of_child(first, last, context.depth);
      const auto is_here = [&](const auto& entry) { return entry.second->depth == context.depth; };
      const auto opened = std::find_if(allocations_.lower_bound(first), allocations_.lower_bound(stop), is_here);
      if (opened == allocations_.lower_bound(stop)) {
        append(body, child(first, stop, context));
      } else {
        // Allocations nest, so this one lasts until the end of any that starts while it is in use.
        for (auto other = allocations_.lower_bound(first); other != allocations_.end() && other->first < stop;
             ++other) {
          while (is_here(*other) && stop <= other->second->last) stop = end_of_child(stop, last, context.depth);
        }
        const std::string name = opened->second->name;
        allocations_.erase(opened);
        body.emplace_back(Allocate{.name = name,
                                   .scalar = plan_.buffers.at(name).scalar,
                                   .memory = plan_.storage[name].memory,
                                   .body = sequence(first, stop, context)});
      }
      first = stop;
    }
    return body;
  }

  // Takes out the guards that all of the statements have, and that no loop still to come decides.
  Expr take_common_guards(size_t first, size_t last, size_t depth) {
    const auto& path = order_[first]->path;
    const bool is_inside_fusion = depth < path.size() && collapses_.contains(path[depth].var) &&
                                  collapses_.at(path[depth].var)->members[0] != path[depth].var;
    const Exprs inner = variables_of(std::span(path).subspan(depth));
    const auto others = std::span(pending_).first(last).subspan(first);
    Exprs common;
    for (const Expr& guard : Exprs(pending_[first])) {
      const bool is_shared =
          std::ranges::all_of(others, [&](const Exprs& guards) { return std::ranges::count(guards, guard) > 0; });
      if (!is_shared || is_inside_fusion || mentions_any(guard, inner) || (!inner.empty() && contains(guard, Op::Load)))
        continue;
      for (Exprs& guards : others) std::erase(guards, guard);
      common.push_back(guard);
    }
    return all_of(common);
  }

  Body child(size_t first, size_t last, Context context) {
    const Expr guard = context.facts.simplify(take_common_guards(first, last, context.depth));
    context.facts.assume(guard);
    const Placed& placed = *order_[first];
    Body body = placed.path.size() > context.depth ? only(loop(first, last, context))
                : placed.store.value               ? only(store(placed))
                                                   : placed.hints;
    // Even a guard that is never true stays, so that the proof sees every statement.
    return is_true(guard) ? std::move(body) : only(If{guard, std::move(body)});
  }

  Store store(const Placed& placed) {
    Store result = placed.store;
    if (const auto lifetime = lifetimes_.find(placed.stage->result);
        lifetime != lifetimes_.end() && lifetime->second > result.origin->episode) {
      Origin origin = *result.origin;
      origin.episode = lifetime->second;
      result.origin = std::make_shared<Origin>(std::move(origin));
    }
    return result;
  }

  // The test for all ragged rows that these statements write, if there are any.
  [[nodiscard]] Expr rows_are_apart(size_t first, size_t last) const {
    Exprs tests;
    for (const Placed* placed : std::span(order_).first(last).subspan(first)) {
      if (!placed->store.origin) continue;
      const Statement& statement = placed->store.origin->statement;
      const auto rows = ragged_rows(statement, statement.buffer, plan_.buffers, plan_.algorithm.signature);
      if (rows && std::ranges::count(tests, rows->are_apart) == 0) tests.push_back(rows->are_apart);
    }
    return tests.empty() ? Expr() : all_of(tests);
  }

  // Tests on its counter stay tests, where another loop would take them into its bounds.
  static void keep_whole_if_it_may_stop(Range& loop, const Placed& placed) {
    if (!contains(loop.hi, Op::Trips) || !placed.store.origin) return;
    const Origin& origin = *placed.store.origin;
    for (size_t i = 0; i < origin.statement.outer; ++i) {
      const Range& written = origin.statement.loops[i];
      if (origin.iterators[i] == loop.var && contains(written.hi, Op::Trips))
        loop = {loop.var, substitute(written.lo, origin.bindings()), substitute(written.hi, origin.bindings())};
    }
  }

  For loop(size_t first, size_t last, Context context) {
    const size_t depth = context.depth++;
    Range own = common_loop(std::span(order_).first(last).subspan(first), depth, context.facts);
    keep_whole_if_it_may_stop(own, *order_[first]);
    For result{own.var, context.facts.simplify(own.lo), context.facts.simplify(own.hi), plan_.marks[own.var].kind};
    const auto collapse = collapses_.find(own.var);
    if (collapse != collapses_.end()) result.kind = collapse->second->kind;
    if (collapse == collapses_.end()) {
      result.binding = plan_.marks[own.var].binding;
      check_kind(result, context);
      if (result.kind == LoopKind::Parallel && result.binding == Binding::None && plan_.marks[own.var].tests_rows)
        result.only_if = rows_are_apart(first, last);
    } else if (collapse->second->members[0] == own.var) {
      result.members = collapse->second->members.size();
      result.pieces = collapse->second->pieces;
      if (result.pieces[0].kind == LoopKind::Parallel)
        count_copies(LoopKind::Parallel, 0, result.pieces[0].var, context);
      for (size_t i = 1; i < result.pieces.size(); ++i)
        count_copies(result.pieces[i].kind, result.pieces[i - 1].stride / result.pieces[i].stride, result.pieces[i].var,
                     context);
    }
    context.facts.bind(result.var, result.lo, result.hi);
    for (size_t i = first; i < last; ++i) {
      const Range& range = order_[i]->path[depth];
      const Expr narrower = both(range.lo == result.lo ? boolean(true) : le(range.lo, range.var),
                                 range.hi == result.hi ? boolean(true) : lt(range.var, range.hi));
      for (const Expr& guard : conjuncts(context.facts.simplify(expand_extremes(narrower))))
        pending_[i].push_back(guard);
      // What a statement's own range says of such a loop's length follows from that range.
      if (contains(result.hi, Op::Trips))
        std::erase_if(pending_[i], [](const Expr& guard) { return contains(guard, Op::Trips); });
    }
    result.body = sequence(first, last, context);
    return result;
  }

  void check_kind(For& loop, Context& context) {
    if (loop.kind >= LoopKind::Vector) {
      const auto width = context.facts.highest(loop.hi - loop.lo);
      const auto lo = context.facts.lowest(loop.lo);
      const auto hi = context.facts.highest(loop.hi);
      // Fixed lanes keep addresses simple, and are taken unless they would be many more.
      const bool is_fixed = lo && hi && (!width || *hi - *lo <= *width + (*width / 2));
      const std::string name = plain_name(loop.var->name);
      if (!width && !is_fixed) {
        schedule_error(fmt::format("{} cannot be {}: its extent has no constant bound", name, to_string(loop.kind)),
                       plan_.marks[loop.var].where,
                       fmt::format("give a factor, as in {}({}, 8), or fix the sizes",
                                   loop.kind == LoopKind::Vector ? "vectorize" : "unroll", name));
      }
      loop.base = is_fixed ? Expr(*lo) : loop.lo;
      loop.width = std::max<int64_t>(is_fixed ? *hi - *lo : *width, 0);
    }
    count_copies(loop.kind, loop.width, loop.var, context);
  }

  void count_copies(LoopKind kind, int64_t width, const Expr& var, Context& context) {
    const Span& where = plan_.marks[var].where;
    if (kind == LoopKind::Parallel && context.in_lanes)
      schedule_error("a parallel loop cannot stand inside a vectorized one", where, "reorder them");
    if (kind < LoopKind::Vector) return;
    if (kind == LoopKind::Vector && width > kMostLanes) {
      throw Error(ErrorKind::Limit,
                  fmt::format("{} would have {} lanes, and the most is {}", plain_name(var->name), width, kMostLanes),
                  where, "give vectorize a smaller factor");
    }
    context.in_lanes = context.in_lanes || kind == LoopKind::Vector;
    context.copies *= std::min(kind == LoopKind::Vector ? (width + 15) / 16 : width, kMostCopies + 1);
    if (context.copies > kMostCopies)
      throw Error(ErrorKind::Limit, fmt::format("unrolling would make more than {} copies of a statement", kMostCopies),
                  where, "use a smaller factor");
  }

  Plan& plan_;
  const PlacedList& order_;
  std::vector<Exprs> pending_;
  ExprMap<const Collapse*> collapses_;
  std::multimap<size_t, const Allocation*> allocations_;  // those not yet placed, by their first user
  std::map<std::string, size_t> lifetimes_;
};

Exprs region_symbols(const Plan& plan) {
  Exprs symbols;
  for (const Stage& stage : plan.stages) {
    for (const Range& range : stage.region) {
      if (range.lo) symbols.insert(symbols.end(), {range.lo, range.hi});
    }
  }
  return symbols;
}

// A fused loop runs as one, so there is no place between its members for storage or another statement.
void check_fusions(Plan& plan, const Body& body, const Exprs& symbols, const Span& last_fuse) {
  walk(body, [&](const Stmt& stmt) {
    // A fused loop that a let shares counts through that let's region, which the others there know nothing of.
    for_each_expr(stmt, [&](const Expr& e) {
      if (!mentions_any(e, symbols)) return;
      schedule_error("a fused loop's length would depend on the region of a let inside it", last_fuse,
                     "fuse before the let joins the loop");
    });
    const For* fused = stmt.as<For>();
    const For* member = fused;
    std::vector<Range> around;
    for (size_t left = fused == nullptr ? 1 : fused->members; left > 1; --left) {
      around.push_back({member->var, member->lo, member->hi});
      const Body* inside = &member->body;
      while (inside->size() == 1 && (*inside)[0].as<If>() != nullptr) inside = &(*inside)[0].as<If>()->body;
      member = inside->size() == 1 ? (*inside)[0].as<For>() : nullptr;
      const auto needs_code = [](const Expr& e) { return contains(e, Op::Checked) || contains(e, Op::Reduce); };
      if (member != nullptr && (needs_code(member->lo) || needs_code(member->hi))) {
        schedule_error(fmt::format("{} cannot be fused, for its range holds a reduction or a checked index",
                                   plain_name(member->var->name)),
                       plan.marks[fused->pieces[0].var].where, "compute that value in a let before the loops");
      }
      if (member != nullptr && mentions_any(within(member->var, member->lo, member->hi), variables_of(around)) &&
          !(extreme_over(member->lo, around, Side::Lowest) && extreme_over(member->hi, around, Side::Highest))) {
        schedule_error(
            fmt::format("the range of {} depends on data, so it cannot be fused", plain_name(member->var->name)),
            plan.marks[fused->pieces[0].var].where, "");
      }
      if (member != nullptr) continue;
      schedule_error(
          fmt::format("something must stand between the loops that {} fuses", plain_name(fused->pieces[0].var->name)),
          plan.marks[fused->pieces[0].var].where, "a pipeline or a slide along the inner loop needs the two apart");
    }
  });
}

}  // namespace

// The plan is made from the normal form already, so this only sees that it was asked for in the right place.
void directives::normalize(const Call& call) {
  const std::string& kernel = call.plan.algorithm.signature.name;
  if (!call.directive.instance.empty()) call.fail("an instance's schedule cannot normalize the kernel that uses it");
  if (call.directive.stage != kernel)
    call.fail("normalize applies to the whole kernel", fmt::format("write {}.normalize()", kernel));
  if (call.plan.directives_applied > 0) call.fail("normalize must come before every other directive of its group");
  if (call.size() > 0 && call.positive(0, "the number of copies") > kMostParts)
    throw Error(ErrorKind::Limit, fmt::format("a total has at most {} copies", kMostParts), call.where);
}

std::optional<Algorithm> normal_form_for(const Algorithm& algorithm, const Directives& directives) {
  const bool is_wanted = !directives.empty() && directives[0].name == "normalize" && !algorithm.is_normal;
  if (!is_wanted || has_groups(directives)) return std::nullopt;
  // The directive itself says what is wrong with any other argument.
  const auto* parts =
      directives[0].arguments.empty() ? nullptr : std::get_if<int64_t>(&directives[0].arguments[0].value);
  return normalized(algorithm, parts != nullptr && *parts >= 1 && *parts <= kMostParts ? *parts : 1);
}

Nest build_nest(const Algorithm& algorithm, const Directives& directives, bool may_slide) {
  if (PassTimes ignored; has_groups(directives)) {
    return nest_by_groups(
        algorithm, directives, ignored,
        [&](const Algorithm& group, const Directives& own, PassTimes&) { return build_nest(group, own, may_slide); });
  }
  if (const auto normal = normal_form_for(algorithm, directives)) return build_nest(*normal, directives, may_slide);
  Plan plan(algorithm, directives);
  for (const Directive& directive : directives) apply_directive(plan, directive);
  // A let that has lost its readers is dropped next, and may still have had a part in a fused loop.
  const Exprs symbols = region_symbols(plan);
  Nest nest{.signature = algorithm.signature, .inlined = redirect_accesses(plan)};
  Resolver resolver(plan, may_slide);
  const PlacedList order = Sequencer(plan, resolver).run();
  const std::vector<Allocation> allocations = plan_allocations(plan, resolver, order);
  nest.body = TreeBuilder(plan, order, allocations).run();
  const auto fuse = std::ranges::find(directives.rbegin(), directives.rend(), "fuse", &Directive::name);
  if (fuse != directives.rend()) check_fusions(plan, nest.body, symbols, fuse->where);
  for (const Allocation& allocation : allocations) nest.storage[allocation.name] = allocation.storage;
  add_gpu_details(plan, nest);
  nest.buffers = std::move(plan.buffers);
  nest.queues = std::move(plan.queues);
  if (const Statement* statement = broken_exit(nest)) {
    schedule_error("a loop that may stop early must stay one serial loop, with all of its statements", statement->where,
                   "schedule the loops around it and inside it, and move none across it");
  }
  check_tree_sums(nest);
  return nest;
}

}  // namespace plait
