// The range of values that an integer expression can take, whatever the data.
#pragma once

#include <map>
#include <string>

#include "ir/expr.h"

namespace plait {

struct ValueRange {
  __int128 least = 0;
  __int128 most = 0;
  // Inclusive bounds as Index expressions; absent where there is none.
  Expr lo;
  Expr hi;
};

// Turns integers into indices, keeping all that is known of them.
class IndexMaker {
 public:
  void add_size(const Expr& size) { sizes_.insert(size); }
  // Records what the cells of a let or table can hold.
  void describe(const std::string& buffer, const Exprs& values);

  // The affine part of `e` stays visible; the rest becomes opaque, with its range.
  [[nodiscard]] Expr index(const Expr& e);
  [[nodiscard]] bool mentions_only_sizes(const Expr& e) const;

 private:
  ValueRange range(const Expr& e);
  ValueRange unwrapped_range(const Expr& e);
  __int128 reach_of(const Expr& e);
  Expr of_sizes(const Expr& e);
  Expr make_index(const Expr& e);

  ExprSet sizes_;
  std::map<std::string, ValueRange> cells_;
  ExprMap<ValueRange> known_;
  ExprMap<__int128> reaches_;
  ExprMap<Expr> indices_;
};

}  // namespace plait
