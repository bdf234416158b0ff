#include "poly/named_tests.h"

#include <algorithm>

#include "ir/index.h"

namespace plait {
namespace {

// A chain of lets could otherwise double an index until it wraps.
constexpr int kLargestMultiple = 1 << 16;

class NamedTests {
 public:
  void visit(Statement& statement, bool is_let) {
    statement.transform([&](const Expr& whole) { return rewrite(whole, [&](const Expr& e) { return put_in(e); }); });
    if (!is_let || statement.combine || statement.is_start) return;
    Statement let = statement;
    if (let.value.scalar() != Scalar::Bool) let.value = as_index(let.value);
    if (let.value) lets_.emplace(let.buffer, let);
  }

  [[nodiscard]] bool has_lets() const { return !lets_.empty(); }

 private:
  [[nodiscard]] Expr value_of(const Expr& read) const {
    const auto let = read.is(Op::Load) ? lets_.find(read->name) : lets_.end();
    return let != lets_.end() ? substitute(let->second.value, let->second.bindings(indices_of(read))) : Expr();
  }

  // An i64 as the index that it equals, if it is one.
  [[nodiscard]] Expr as_index(const Expr& e) const {
    if (e.scalar() != Scalar::I64) return {};
    Expr index = value_of(e);
    if (e.is(Op::Const) && e->value > -kLargestSize && e->value < kLargestSize) index = e->value;
    if (e.is(Op::Cast) && e[0].scalar() == Scalar::Index) index = e[0];
    if ((e.is(Op::Add) || e.is(Op::Sub)) && e->height < 8) {
      const Exprs sides = {as_index(e[0]), as_index(e[1])};
      if (sides[0] && sides[1]) index = apply(e->op, sides);
    }
    if (!index || !is_affine(index)) return {};
    const Linear sum(index);
    const auto is_modest = [](const Linear::Term& term) { return std::abs(term.factor) <= kLargestMultiple; };
    return std::ranges::all_of(sum.terms, is_modest) && std::abs(sum.offset) < kLargestSize ? index : Expr();
  }

  [[nodiscard]] Expr put_in(const Expr& e) const {
    if (e.is(Op::Eq) || e.is(Op::Lt) || e.is(Op::Le)) {
      const Exprs sides = {as_index(e[0]), as_index(e[1])};
      return sides[0] && sides[1] ? apply(e->op, sides) : e;
    }
    const Expr test = e.scalar() == Scalar::Bool ? value_of(e) : Expr();
    if (!test || is_affine(test)) return test ? test : e;
    // Beside a test on data, the tests on counters still say where it can pass, and where it must.
    return either(negate(affine_part(negate(test))), both(affine_part(test), e));
  }

  std::map<std::string, Statement> lets_;
};

}  // namespace

bool put_in_named_tests(Algorithm& algorithm) {
  NamedTests tests;
  for (Statement& statement : algorithm.statements)
    tests.visit(statement, algorithm.buffers.at(statement.buffer).kind == BufferKind::Let);
  return tests.has_lets();
}

}  // namespace plait
