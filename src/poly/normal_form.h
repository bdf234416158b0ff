// A form in which a nest's expression and the algorithm's are equal if they mean the same.
#pragma once

#include <map>
#include <set>
#include <string>

#include "ir/nest.h"

namespace plait {

// Reads of copies and clones become reads of what they stand for, lets that the schedule inlined are replaced by their
// definitions in the algorithm, and the variables of folds are named by their height. It shares no code with the
// scheduler's inlining, which it judges.
class NormalForm {
 public:
  NormalForm(const Algorithm& algorithm, const Nest& nest);

  Expr operator()(const Expr& e);
  Statement operator()(Statement statement);
  // The array or let whose values `name` holds.
  [[nodiscard]] const Buffer& origin_of(const std::string& name) const;
  // A read of that, in place of one of `name`. A cache in a pipeline has one more index in front.
  [[nodiscard]] Expr read_of_origin(const std::string& name, const Exprs& indices) const;

 private:
  Expr expanded(const Expr& e);
  Expr definition_at(const Statement& let, const Exprs& point);
  [[nodiscard]] bool reads_changing_array(const Statement& let) const;
  Expr with_folds_renamed(const Expr& e);

  const Nest& nest_;
  std::map<std::string, const Statement*> lets_;
  std::set<std::string> inlined_;
  ExprMap<Expr> expanded_;
  ExprMap<Expr> renamed_;
  size_t folds_made_ = 0;
};

}  // namespace plait
