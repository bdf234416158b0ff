// Walking and rewriting expressions; declared in ir/expr.h.
#include <algorithm>
#include <array>
#include <memory_resource>

#include "ir/expr.h"
#include "support/budget.h"

namespace plait {
namespace {

// Below this height, walking a node again is cheaper than remembering it.
constexpr int kWorthRemembering = 3;

// What one traversal remembers. Most are short, and then it never reaches the heap.
template <typename Table>
class Memo {
 public:
  Table* operator->() { return &table_; }

 private:
  std::array<std::byte, 1024> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size(), std::pmr::new_delete_resource()};
  Table table_{&memory_};
};
using Seen = Memo<std::pmr::unordered_set<Expr, ExprHash>>;
using Done = Memo<std::pmr::unordered_map<Expr, Expr, ExprHash>>;

void visit_once(const Expr& e, const std::function<bool(const Expr&)>& visitor, Seen& seen) {
  WorkBudget::spend();
  if (!seen->insert(e).second || !visitor(e)) return;
  for (const Expr& arg : e->args) visit_once(arg, visitor, seen);
}

// `e` with `change` applied to its operands. Most stay as they are, so the list is copied only when one does not.
template <typename Change>
Expr with_operands(const Expr& e, const Change& change) {
  Exprs args;
  for (size_t i = 0; i < e->args.size(); ++i) {
    Expr arg = change(e[i]);
    if (args.empty() && arg != e[i]) args = e->args;
    if (!args.empty()) args[i] = std::move(arg);
  }
  return args.empty() ? e : rebuild(e, std::move(args));
}

Expr rewrite_once(const Expr& e, const std::function<Expr(const Expr&)>& rule, Done& done) {
  if (e->args.empty()) return rule(e);
  if (const auto found = done->find(e); found != done->end()) return found->second;
  const Expr rebuilt = with_operands(e, [&](const Expr& arg) { return rewrite_once(arg, rule, done); });
  return done->emplace(e, rule(rebuilt)).first->second;
}

class Substitution {
 public:
  explicit Substitution(const ExprMap<Expr>& replacements) : replacements_(replacements) {
    for (const auto& [from, to] : replacements) {
      variables_ |= from->variables;
      needs_variables_ = needs_variables_ && from->variables != 0;
    }
  }

  Expr operator()(const Expr& e) {
    if (needs_variables_ && (e->variables & variables_) == 0) return e;
    if (const auto found = replacements_.find(e); found != replacements_.end()) return found->second;
    if (e->args.empty()) return e;
    const bool remember = e->height >= kWorthRemembering;
    if (const auto found = remember ? done_.find(e) : done_.end(); found != done_.end()) return found->second;
    Expr result = with_operands(e, [this](const Expr& arg) { return (*this)(arg); });
    if (remember) done_[e] = result;
    return result;
  }

 private:
  const ExprMap<Expr>& replacements_;
  uint64_t variables_ = 0;
  bool needs_variables_ = true;
  ExprMap<Expr> done_;
};

bool search(const Expr& e, const Expr& var, ExprSet& seen) {
  if ((e->variables & var->variables) == 0) return false;
  if (e == var) return true;
  if (e->height > 2 * kWorthRemembering && !seen.insert(e).second) return false;
  WorkBudget::spend();
  return std::ranges::any_of(e->args, [&](const Expr& arg) { return search(arg, var, seen); });
}

}  // namespace

void visit(const Expr& e, const std::function<bool(const Expr&)>& visitor) {
  Seen seen;
  visit_once(e, visitor, seen);
}

Expr rewrite(const Expr& e, const std::function<Expr(const Expr&)>& rule) {
  Done done;
  return rewrite_once(e, rule, done);
}

Expr substitute(const Expr& e, const ExprMap<Expr>& replacements) { return Substitution(replacements)(e); }

Expr substitute(const Expr& e, const Expr& from, const Expr& to) {
  if ((e->variables & from->variables) != from->variables) return e;
  return substitute(e, ExprMap<Expr>{{from, to}});
}

Exprs substitute(const Exprs& list, const ExprMap<Expr>& replacements) {
  Substitution substitution(replacements);
  Exprs result;
  result.reserve(list.size());
  for (const Expr& e : list) result.push_back(substitution(e));
  return result;
}

bool mentions(const Expr& e, const Expr& var) {
  ExprSet seen;
  return search(e, var, seen);
}

bool mentions_any(const Expr& e, const Exprs& vars) {
  return std::ranges::any_of(vars, [&](const Expr& var) { return mentions(e, var); });
}

bool reads(const Expr& e, const std::string& buffer) {
  bool found = false;
  visit(e, [&](const Expr& node) {
    found = found || ((node.is(Op::Load) || node.is(Op::Gather)) && node->name == buffer);
    return !found && (contains(node, Op::Load) || contains(node, Op::Gather));
  });
  return found;
}

}  // namespace plait
