#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "ir/math.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// A recurrence with a reduction this short stays one statement, as a sweep in place is.
constexpr int64_t kLongestInlineReduction = 27;
constexpr int64_t kFewestLanes = 12;
constexpr int64_t kFewestRepeats = 4;
constexpr int kFewestLiftedOperations = 4;

// Whether it mentions the accumulator of a Reduce around it.
bool has_free_total(const Expr& whole) {
  ExprSet totals;
  ExprSet bound;
  visit(whole, [&](const Expr& e) {
    if (e.is(Op::Reduce)) bound.insert(e[3]);
    if (e.is(Op::Var) && e.scalar() != Scalar::Index && !is_steady(e)) totals.insert(e);
    return true;
  });
  return std::ranges::any_of(totals, [&](const Expr& total) { return !bound.contains(total); });
}

Exprs dimensions_of(const Expr& e, const Statement& host, const Surroundings& around) {
  Exprs dimensions = variables_of(std::span(around.loops).subspan(host.outer));
  std::erase_if(dimensions, [&](const Expr& var) { return !mentions(e, var); });
  return dimensions;
}

// Makes lets of parts of statements, and one let of equal parts.
class Lifter {
 public:
  // Gives the name for a part that is to be lifted, and nothing for the others.
  using Chooser = std::function<std::string(const Expr& part, const Statement& host, const Surroundings& around)>;

  Lifter(Form& form, Chooser chooser) : form_(form), chooser_(std::move(chooser)) {}

  void run() {
    for (Statement& statement : std::exchange(form_.statements(), {})) {
      std::erase_if(made_, [&](const auto& entry) {
        const Statement& let = form_.statements()[entry.second];
        return form_.reads_mutable(entry.first) || loops_in_common(let, statement) < let.outer;
      });
      add(std::move(statement), false);
    }
    form_.tidy();
  }

  // By their order, the statements whose parts may leave loops of the text, and how many of those they stay in.
  std::map<double, size_t> depths;

 private:
  void add(Statement host, bool is_lifted) {
    const size_t outer = host.outer;
    if (const auto found = depths.find(host.order); found != depths.end() && !is_lifted) host.outer = found->second;
    const Expr whole = host.value;
    const PlacedRule rule = [&](const Expr& e, const Surroundings& around) -> Expr {
      const std::string name =
          is_lifted && (e == whole || (whole.is(Op::Cast) && e == whole[0])) ? "" : chooser_(e, host, around);
      Expr part = e;
      // A range may read a reduction's result too.
      if (e.is(Op::Reduce) && (contains(e[1], Op::Reduce) || contains(e[2], Op::Reduce)))
        part = rebuild(
            e, {e[0], rewrite_in_place(e[1], around, rule), rewrite_in_place(e[2], around, rule), e[3], e[4], e[5]});
      // An index takes its check along, so that each entry of the table is checked just once.
      if (e.is(Op::Checked) && !name.empty()) {
        const bool is_narrow = e[1].integer() >= 0 && e[2].integer().value_or(kUnbounded) <= INT32_MAX;
        const Expr entry = lifted(cast(is_narrow ? Scalar::I32 : Scalar::I64, e), name, host, around);
        return entry ? opaque(entry, stated_bound(e, false), stated_bound(e, true)) : entry;
      }
      const Expr read = name.empty() ? Expr() : lifted(part, name, host, around);
      return read || part == e ? read : rewrite_operands(part, around, rule);
    };
    const Expr target = host.target();
    for (Expr& index : host.outer < outer ? std::span(host.indices) : std::span<Expr>())
      index = rewrite_in_place(index, {host.loops, boolean(true)}, rule);
    host.value = rewrite_in_place(substitute(whole, target, host.target()), {host.loops, boolean(true)}, rule);
    host.outer = outer;
    form_.statements().push_back(std::move(host));
  }

  Expr lifted(const Expr& e, const std::string& name, const Statement& host, const Surroundings& around) {
    const auto own = std::span(around.loops).subspan(host.outer);
    const Exprs dimensions = dimensions_of(e, host, around);
    Exprs others = variables_of(own);
    std::erase_if(others, [&](const Expr& var) { return mentions(e, var); });
    const Expr runs = all_of({inside(own), host.condition, around.condition});
    // What can fail or run long must be computed only where it is needed.
    bool must_wait = form_.is_risky(e);
    visit(e, [&](const Expr& node) {
      must_wait = must_wait || (node.is(Op::Reduce) && !is_exact(node[2] - node[1]) && around.is_under_data);
      return contains(node, Op::Reduce);
    });
    const auto is_ragged = [&](const Range& loop) { return mentions(e, loop.var) && !is_exact(inside({&loop, 1})); };
    const Expr data = data_part(runs);
    const bool is_guarded = mentions_any(data, variables_of(own));
    if (e.scalar() == Scalar::Tuple || e.is(Op::Tree) || has_free_total(e) || std::ranges::any_of(own, is_ragged) ||
        (form_.is_risky(e) && around.is_under_data) || ((must_wait || contains(e, Op::Opaque)) && is_guarded) ||
        (must_wait && around.is_under_data && !is_retry(e)))
      return {};
    const Expr defined =
        form_.projected(both(known_part(runs), all_of(form_.buffer(host.buffer).defined_where)), others);
    const Expr used =
        form_.is_risky(e) ? form_.projected(both(exact_part(runs), host.used_where), others) : boolean(true);
    if (!defined || !used) return {};

    const Expr key = anonymous(e, dimensions);
    if (const auto found = made_.find(key); found != made_.end() && !form_.is_risky(e)) {
      const Statement& let = form_.statements()[found->second];
      const Expr exists = both(let.condition, all_of(form_.buffer(let.buffer).defined_where));
      const Expr here =
          all_of({inside(std::span(host.loops).first(host.outer)), defined, is_guarded ? boolean(true) : data});
      const Expr read = element_of(let, dimensions);
      if (form_.implies(here, substitute(exists, let.bindings(indices_of(read))))) return read;
    }
    Statement let = form_.new_let(form_.unique(name), host, host.outer, dimensions, e, defined);
    // A read at an index that fails its check must still find the table.
    if (form_.is_risky(e) && !contains(e, Op::Load)) let.condition = boolean(true);
    if (!is_guarded) let.condition = both(let.condition, data);
    const Expr read = element_of(let, dimensions);
    if (form_.is_risky(e)) {
      ExprMap<Expr> names;
      for (size_t d = 0; d < let.indices.size(); ++d) names[read[d]] = let.indices[d];
      let.used_where = both(exact_part(inside(std::span(let.loops).first(let.outer))), substitute(used, names));
      form_.risky.insert(let.buffer);
    }
    add(std::move(let), true);
    made_[key] = form_.statements().size() - 1;
    return read;
  }

  // Data chooses its range, but within bounds that are not data.
  static bool is_retry(const Expr& e) {
    const Expr most = e.is(Op::Reduce) ? extreme_over(e[2] - e[1], {}, Side::Highest) : Expr();
    return most && (!most.is(Op::Const) || most->value < (1 << 24));
  }

  Form& form_;
  Chooser chooser_;
  ExprMap<size_t> made_;
};

std::string name_of_reduction(const Expr& e, const Statement& host, const Surroundings& around) {
  if (!e.is(Op::Reduce) || e.scalar() == Scalar::Tuple) return "";
  const Reduction reduction(e);
  const auto reads_array = [&](const Expr& part) { return reads(part, host.buffer); };
  const bool reads_own_array = reads_array(reduction.step) || reads_array(inside(reduction.loops)) ||
                               std::ranges::any_of(host.indices, reads_array);
  if (e == host.value && !reads_own_array && dimensions_of(e, host, around).size() == host.loops.size() - host.outer)
    return "";
  double steps = 1;
  for (const Range& loop : reduction.loops)
    steps *= static_cast<double>(constant_difference(loop.hi, loop.lo).value_or(kUnbounded));
  const bool fills_lanes = reduction.loops.size() == 1 && steps >= kFewestLanes && reduction.is_reorderable();
  if (reads_own_array && host.outer == host.loops.size() && steps <= kLongestInlineReduction && !fills_lanes) return "";
  static const std::map<std::optional<Op>, std::string> kNames = {
      {Op::Add, "_sum"}, {Op::Mul, "_prod"}, {Op::Min, "_min"}, {Op::Max, "_max"}, {std::nullopt, "_steps"}};
  return plain_name(host.stage) + kNames.at(reduction.step.is(Op::Tree) ? Op::Add : reduction.combine());
}

bool is_slow(const Expr& e) {
  const bool divides = (e.is(Op::Div) || e.is(Op::Mod)) && (is_float(e.scalar()) || !e[1].is(Op::Const));
  return (is_transcendental(e->op) || e.is(Op::Sqrt) || divides) && e.scalar() != Scalar::Index && !is_steady(e);
}

// Whether a loop that it does not depend on stands outside one that it does, or may come to.
bool is_repeated(const Expr& e, const Statement& host, const Surroundings& around) {
  const auto own = std::span(around.loops).subspan(host.outer);
  const auto is_used = [&](const Range& loop) { return mentions(e, loop.var); };
  for (auto loop = own.begin(); loop != own.end(); ++loop) {
    const bool is_long = !loop->lo || constant_difference(loop->hi, loop->lo).value_or(kUnbounded) >= kFewestRepeats;
    if (!is_used(*loop) && is_long && std::any_of(loop, own.end(), is_used)) return true;
  }
  return false;
}

// The arrays and scalars that are the same in every call of a bound kernel.
class KnownAhead {
 public:
  explicit KnownAhead(const Form& form) : form_(form) {
    for (const Parameter& parameter : form.algorithm.signature.parameters) {
      if (parameter.kind == Parameter::Kind::Scalar && !parameter.is_const) changing_.insert(parameter.name);
    }
    for (const auto& [name, buffer] : form.algorithm.buffers) {
      if (!buffer.is_known_ahead && buffer.kind != BufferKind::Table) changing_.insert(name);
    }
    for (const Statement& let : form.statements()) {
      if (form.is_let(let) && let.outer == 0 && holds_for(tuple({let.value, let.condition})))
        changing_.erase(let.buffer);
    }
  }

  // Whether `e` is, and reading its values costs less than computing them. `dimensions` are the counters in it.
  [[nodiscard]] bool is_worth_keeping(const Expr& e, const Exprs& dimensions) const {
    const auto is_as_large = [&](const Read& read) {
      // Fields that share an integer would take more room apart.
      return is_float(e.scalar()) && bytes_of(read.load.scalar()) >= bytes_of(e.scalar()) &&
             std::ranges::all_of(indices_of(read.load), [](const Expr& index) { return !contains(index, Op::Div); }) &&
             std::ranges::all_of(dimensions, [&](const Expr& var) { return mentions(read.load, var); });
    };
    return !e.is(Op::Load) && e.scalar() != Scalar::Index && e.scalar() != Scalar::Tuple && contains(e, Op::Load) &&
           holds_for(e) && !form_.is_risky(e) &&
           (contains(e, Op::Reduce) || has_slow_part(e) || std::ranges::any_of(reads_in(e), is_as_large));
  }

 private:
  [[nodiscard]] bool holds_for(const Expr& whole) const {
    bool holds = true;
    visit(whole, [&](const Expr& e) {
      return holds = holds && !((e.is(Op::Load) || e.is(Op::Var)) && changing_.contains(e->name));
    });
    return holds;
  }

  const Form& form_;
  std::set<std::string> changing_;
};

// Whether it takes several instructions, or a branch, unless it has lanes.
bool is_dear(const Expr& whole) {
  int operations = 0;
  visit(whole, [&](const Expr& e) {
    if (e.is(Op::Load) || e->args.empty() || !contains(e, Op::Load)) return false;
    const bool is_rounding = e.is(Op::Cast) && is_float(e[0].scalar()) && !is_float(e.scalar());
    operations += is_rounding || e.is(Op::Select) || is_slow(e) ? kFewestLiftedOperations : e.is(Op::Cast) ? 0 : 1;
    return true;
  });
  return operations >= kFewestLiftedOperations;
}

}  // namespace

bool has_slow_part(const Expr& whole) {
  bool found = false;
  visit(whole, [&](const Expr& e) { return !(found = found || is_slow(e)); });
  return found;
}

void lift_reductions(Form& form) {
  // A let has no dimension whose range is data, so it goes inside such a loop.
  for (Statement& host : form.statements()) {
    const auto own = std::span(host.loops).subspan(host.outer);
    if (!form.is_let(host) && contains(host.value, Op::Reduce) && !host.value.is(Op::Reduce) && !is_exact(inside(own)))
      host.outer = host.pure;
  }
  Lifter(form, name_of_reduction).run();
}

void lift_scatter_operands(Form& form) {
  Lifter lifter(form, [&](const Expr& e, const Statement& host, const Surroundings& around) -> std::string {
    if (host.outer == host.loops.size() || is_exact(host.indices.empty() ? Expr(0) : host.indices.back()) ||
        e.scalar() == Scalar::Index || e.scalar() == Scalar::Bool || reads(e, host.buffer) || form.is_risky(e) ||
        around.loops.size() > host.loops.size() || dimensions_of(e, host, around).empty() || !is_dear(e))
      return "";
    return plain_name(host.stage) + (is_float(e.scalar()) ? "_term" : "_index");
  });
  for (size_t position = 0; position < form.statements().size(); ++position) {
    const Statement& statement = form.statements()[position];
    if (is_random_scatter(form, statement)) lifter.depths[statement.order] = form.shared_depth(position);
  }
  if (!lifter.depths.empty()) lifter.run();
}

bool turns_bound_array(const Form& form, const Statement& let) {
  const Expr& read = let.value;
  return read.is(Op::Load) && form.buffer(read->name).is_known_ahead && let.outer == 0 && let.loops.size() > 1 &&
         mentions(read, let.loops.back().var) && !mentions(read->args.back(), let.loops.back().var) &&
         std::ranges::all_of(indices_of(read), is_affine);
}

void lift_known_ahead(Form& form) {
  if (std::ranges::none_of(form.algorithm.buffers, [](const auto& entry) { return entry.second.is_known_ahead; }))
    return;
  const auto is_kept = [&](const Statement& let, const KnownAhead& known) {
    return form.is_let(let) && let.outer == 0 && is_exact(let.condition) &&
           (known.is_worth_keeping(let.value, variables_of(let.loops)) || turns_bound_array(form, let));
  };
  const KnownAhead before(form);
  Lifter(form, [&](const Expr& e, const Statement& host, const Surroundings& around) -> std::string {
    return host.outer == 0 && !is_kept(host, before) && before.is_worth_keeping(e, dimensions_of(e, host, around))
               ? plain_name(host.stage) + "_kept"
               : "";
  }).run();
  const KnownAhead after(form);
  for (const Statement& let : form.statements()) {
    if (is_kept(let, after)) form.buffer(let.buffer).is_known_ahead = true;
  }
}

void hoist_tables(Form& form) {
  Statements& all = form.statements();
  for (auto let = all.begin(); let != all.end(); ++let) {
    if (!form.is_let(*let) || let->outer > 0 || let->loops.size() > 1 || form.is_risky(*let) ||
        form.reads_mutable(let->value) || form.reads_mutable(let->condition) || contains(let->value, Op::Reduce))
      continue;
    const auto is_passed = [&](const Statement& other) {
      return other.outer == 0 && other.loops.size() > let->loops.size() && !reads(*let, other.buffer);
    };
    std::rotate(std::find_if_not(std::make_reverse_iterator(let), all.rend(), is_passed).base(), let, let + 1);
  }
  form.tidy();
}

void lift_repeated_work(Form& form) {
  // How many places each call of a transcendental function stands in, under whatever names for its loops.
  ExprMap<int> calls;
  const auto key_of = [](const Expr& e, const Statement& host, const Surroundings& around) {
    return anonymous(e, dimensions_of(e, host, around));
  };
  for (const Statement& host : form.statements()) {
    ExprSet seen;
    rewrite_in_place(host.value, {host.loops, boolean(true)}, [&](const Expr& e, const Surroundings& around) {
      if (is_transcendental(e->op) && !form.reads_mutable(e) && seen.insert(e).second) ++calls[key_of(e, host, around)];
      return has_slow_part(e) ? Expr() : e;
    });
  }
  Lifter(form, [&](const Expr& e, const Statement& host, const Surroundings& around) -> std::string {
    if (e == host.value || e.is(Op::Reduce) || e.is(Op::Load) || (e.scalar() == Scalar::Index && !e.is(Op::Checked)) ||
        e.scalar() == Scalar::Bool || !has_slow_part(e) || reads(e, host.buffer) ||
        dimensions_of(e, host, around).empty())
      return "";
    const bool is_shared = is_transcendental(e->op) && calls[key_of(e, host, around)] > 1;
    return is_shared || is_repeated(e, host, around)
               ? plain_name(host.stage) + (is_float(e.scalar()) ? "_term" : "_index")
               : "";
  }).run();
}

}  // namespace plait::normal
