#include "poly/like_pairs.h"

#include <fmt/format.h>

#include "ir/index.h"
#include "poly/order.h"

namespace plait {
namespace {

constexpr size_t kFewAccesses = 8;

template <typename T>
int64_t order_of(const T& a, const T& b) {
  return a < b ? -1 : b < a ? 1 : 0;
}

// All that the proof reads of an access, but for the constants in its cell, with counters named by their depth.
Expr form_of_access(const Access& access, std::vector<int64_t>& offsets) {
  const Site& site = *access.site;
  Node form{.op = Op::Shuffle,
            .args = {site.domain, access.condition},
            .numbers = {access.reads ? 1 : 0, access.writes ? 1 : 0, static_cast<int64_t>(site.role()),
                        std::ssize(site.loops), std::ssize(access.folds), std::ssize(access.iterators)}};
  for (const Expr& index : access.cell) form.args.push_back(index - offsets.emplace_back(Linear(index).offset));
  for (const Exprs* list : {&site.counters, &access.iterators, &access.folds})
    form.args.insert(form.args.end(), list->begin(), list->end());
  if (const Statement* statement = access.statement) {
    form.numbers.push_back(statement->reorderable ? static_cast<int64_t>(statement->combine.value_or(Op::Const)) : -1);
    for (const Range& loop : statement->loops) form.numbers.push_back(loop.reversed ? 1 : 0);
  }
  ExprMap<Expr> names;
  for (const For* loop : site.loops) names.emplace(loop->var, variable(fmt::format("#loop{}", names.size())));
  for (const Expr& counter : access.folds) names.emplace(counter, variable(fmt::format("#loop{}", names.size())));
  form.args = substitute(form.args, names);
  return seal(std::move(form));
}

}  // namespace

LikePairs::LikePairs(const Accesses::List& accesses) {
  ExprMap<int64_t> numbers;
  for (const Access* access : accesses) {
    Form& form = forms_.emplace_back(Form{access, -std::ssize(forms_) - 1});
    if (accesses.size() > kFewAccesses && access->carriers.empty())
      form.number = numbers.try_emplace(form_of_access(*access, form.offsets), numbers.size()).first->second;
  }
}

bool LikePairs::is_new(size_t first, size_t second, size_t question) {
  if (forms_[first].number < 0 || forms_[second].number < 0) return true;
  const Access& a = *forms_[first].access;
  const Access& b = *forms_[second].access;
  const bool has_statements = a.statement != nullptr && b.statement != nullptr;
  key_.assign({forms_[first].number, forms_[second].number, static_cast<int64_t>(question), first == second ? 1 : 0,
               static_cast<int64_t>(common_depth(*a.site, *b.site)), order_of(a.site->position, b.site->position),
               has_statements ? static_cast<int64_t>(loops_in_common(*a.statement, *b.statement)) : 0,
               has_statements ? order_of(a.statement->order, b.statement->order) : 0});
  for (size_t d = 0; d < a.cell.size(); ++d) key_.push_back(forms_[first].offsets[d] - forms_[second].offsets[d]);
  return seen_.insert(key_).second;
}

}  // namespace plait
