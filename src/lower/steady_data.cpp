// A shift, a lag or a length that comes as data is the same in all lanes. Under a name it is as good as a size, so its
// tests and clamps become those of indices, at which loops can be cut.
#include <algorithm>

#include "ir/index.h"
#include "lower/passes.h"

namespace plait {
namespace {

// No sum or multiple of narrow data can overflow within these.
constexpr int64_t kLargestFactor = 16;
constexpr int kHighestTerm = 12;
constexpr int64_t kLargestOffset = int64_t{1} << 32;

bool is_comparison(const Expr& e) { return e.is(Op::Lt) || e.is(Op::Le) || e.is(Op::Eq); }

// The i64 `e` as an Index, if it is made of counters and of the data that `named` knows.
Expr as_index(const Expr& e, const std::function<Expr(const Expr&)>& named) {
  if (e.is(Op::Const))
    return e.scalar() != Scalar::U64 && e->value > -kLargestOffset && e->value < kLargestOffset ? e->value : Expr();
  if (e.scalar() != Scalar::I64) return named(e);
  if (e.is(Op::Cast) && e[0].scalar() == Scalar::Index) return is_affine(e[0]) ? e[0] : Expr();
  if (e.is(Op::Cast)) return named(e[0]);
  const auto is_factor = [](const Expr& arg) {
    return arg.is(Op::Const) && arg->value >= -kLargestFactor && arg->value <= kLargestFactor;
  };
  const bool scales = e.is(Op::Mul) && e->height < kHighestTerm / 2 && std::ranges::any_of(e->args, is_factor);
  if (e->height > kHighestTerm || !(scales || e.is(Op::Add) || e.is(Op::Sub) || e.is(Op::Min) || e.is(Op::Max)))
    return {};
  const Expr a = as_index(e[0], named);
  const Expr b = a ? as_index(e[1], named) : a;
  return b ? apply(e->op, {a, b}) : b;
}

// The same for a test, or for what an opaque index holds.
Expr with_names(const Expr& e, const std::function<Expr(const Expr&)>& named) {
  if (e.is(Op::Opaque)) return as_index(e[0], named);
  const Expr a = is_comparison(e) && is_integer(e[0].scalar()) ? as_index(e[0], named) : Expr();
  const Expr b = a ? as_index(e[1], named) : a;
  return !b ? b : e.is(Op::Lt) ? lt(a, b) : e.is(Op::Le) ? le(a, b) : eq(a, b);
}

void for_each_expr_within(Stmt& stmt, const std::function<void(Expr&)>& change) {
  for_each_body(stmt, [&](Body& body) { walk(body, [&](Stmt& inner) { for_each_expr(inner, change); }); });
}

class Namer {
 public:
  explicit Namer(Lowering& lowering) : lowering_(lowering) {}

  void run(Body& body, Facts facts) {
    Body result;
    for (Stmt& stmt : body) {
      const auto* loop = stmt.as<For>();
      if (loop != nullptr) {
        append(result, name_data(stmt, facts));
        append(result, name_length(*stmt.as<For>(), facts));
      }
      Facts inside = facts;
      learn(stmt.as<Let>() != nullptr ? facts : inside, stmt);
      if (loop == nullptr || loop->kind != LoopKind::Vector)
        for_each_body(stmt, [&](Body& inner) { run(inner, inside); });
      result.push_back(std::move(stmt));
    }
    body = std::move(result);
  }

 private:
  // A narrow integer that the caller gives, without the predicate of its read.
  [[nodiscard]] Expr datum(const Expr& e) const {
    if (!is_integer(e.scalar()) || bytes_of(e.scalar()) > 4) return {};
    if (e.is(Op::Var))
      return std::ranges::count(lowering_.nest.signature.parameters, e->name, &Parameter::name) > 0 ? e : Expr();
    const bool is_input = e.is(Op::Load) && lowering_.nest.buffers.at(e->name).kind == BufferKind::Input;
    return is_input && std::ranges::all_of(indices_of(e), is_affine) ? load(e->name, e.scalar(), indices_of(e))
                                                                     : Expr();
  }

  [[nodiscard]] bool exists(const Expr& data, const Facts& facts) const {
    for (size_t d = 0; data.is(Op::Load) && d + 1 < data->args.size(); ++d) {
      if (!facts.proves(within(data[d], 0, lowering_.nest.buffers.at(data->name).extents[d]))) return false;
    }
    return true;
  }

  // The data in indices that vector loops in `outer` compare with their lanes, or add to them under a clamp.
  [[nodiscard]] Exprs compared_in(Stmt& outer) const {
    Exprs found;
    const auto search = [&](Stmt& stmt) {
      const auto* loop = stmt.as<For>();
      if (loop == nullptr || loop->kind != LoopKind::Vector) return;
      ExprSet in_indices;
      Exprs compared;
      const auto note = [&](const Expr& e) {
        Exprs own;
        const auto named = [&](const Expr& part) {
          const Expr data = datum(part);
          return data && !mentions(data, loop->var) ? (own.push_back(data), variable("data")) : Expr();
        };
        const bool is_clamp = e.is(Op::Opaque) && (e[0].is(Op::Min) || e[0].is(Op::Max));
        if (!with_names(e, named)) return mentions(e, loop->var);
        if (e.is(Op::Opaque)) in_indices.insert(own.begin(), own.end());
        if ((is_clamp || is_comparison(e)) && mentions(e, loop->var))
          std::ranges::copy(own, std::back_inserter(compared));
        return mentions(e, loop->var);
      };
      for_each_expr_within(stmt, [&](const Expr& e) { visit(e, note); });
      std::ranges::copy_if(compared, std::back_inserter(found), [&](const Expr& e) { return in_indices.contains(e); });
    };
    search(outer);
    for_each_body(outer, [&](Body& body) { walk(body, search); });
    return found;
  }

  // Once the end of a loop of vectors has a name, only its last vector needs a mask.
  Body name_length(For& loop, Facts& facts) {
    const auto holds = [&](bool (*test)(const For&)) {
      return any_statement(loop.body,
                           [&](const Stmt& stmt) { return stmt.as<For>() != nullptr && test(*stmt.as<For>()); });
    };
    if (loop.kind != LoopKind::Serial || !contains(loop.hi, Op::Load) ||
        holds([](const For& inner) { return inner.kind < LoopKind::Vector; }) ||
        !holds([](const For& inner) { return inner.kind == LoopKind::Vector; }))
      return {};
    Exprs data;
    visit(loop.hi, [&](const Expr& e) {
      const auto changes_it = [&](const Stmt& stmt) {
        return stmt.as<Store>() != nullptr && reads(e, stmt.as<Store>()->buffer);
      };
      if (e.is(Op::Opaque) && contains(e, Op::Load) && !any_statement(loop.body, changes_it)) data.push_back(e);
      return !e.is(Op::Opaque);
    });
    Body lets;
    ExprMap<Expr> names;
    for (const Expr& e : data)
      learn(facts, lets.emplace_back(Let{names[e] = variable(lowering_.fresh_name("length")), e}));
    loop.lo = substitute(loop.lo, names);
    loop.hi = substitute(loop.hi, names);
    substitute(loop.body, names);
    return lets;
  }

  // The lets to put before `loop`, which is changed to use them.
  Body name_data(Stmt& loop, Facts& facts) {
    const Exprs compared = compared_in(loop);
    if (compared.empty()) return {};
    Exprs inner = {loop.as<For>()->var};
    for_each_body(loop, [&](const Body& body) {
      walk(body, [&](const Stmt& stmt) {
        if (stmt.as<For>() != nullptr) inner.push_back(stmt.as<For>()->var);
        if (stmt.as<Let>() != nullptr) inner.push_back(stmt.as<Let>()->var);
      });
    });
    Body lets;
    ExprMap<Expr> names;
    Exprs variables;
    for (const Expr& data : compared) {
      if (names.contains(data) || mentions_any(data, inner) || !exists(data, facts)) continue;
      const auto limit = [&](auto of_type) { return static_cast<int64_t>(of_type(data.scalar())); };
      names[data] = variables.emplace_back(variable(lowering_.fresh_name(data->name + "_value")));
      learn(facts, lets.emplace_back(Let{names[data], opaque(data, limit(lowest_of), limit(highest_of))}));
    }
    const auto named = [&](const Expr& part) {
      const Expr data = datum(part);
      return data && names.contains(data) ? names.at(data) : Expr();
    };
    const auto rule = [&](const Expr& e) {
      const Expr index = with_names(e, named);
      return index && mentions_any(index, variables) ? index : e;
    };
    if (!lets.empty()) for_each_expr_within(loop, [&](Expr& e) { e = rewrite(e, rule); });
    return lets;
  }

  Lowering& lowering_;
};

}  // namespace

void name_steady_data(Lowering& lowering) {
  if (lowering.target.family != Family::Gpu) Namer(lowering).run(lowering.nest.body, lowering.nest.signature.facts());
}

}  // namespace plait
