// The tile is cut into small squares, one piece wide. Pieces are first brought to their places, which loads do for
// nothing, and then the squares in one vector are all turned at once.
#include "lower/transpose.h"

#include <algorithm>
#include <numeric>

namespace plait {
namespace {

bool is_plain_load(const Expr& e) { return e.is(Op::Load) && is_true(e[1]); }

std::vector<int64_t> run_of(int64_t first, int64_t count) {
  std::vector<int64_t> picks(count);
  std::iota(picks.begin(), picks.end(), first);
  return picks;
}

Expr piece_of(const Expr& vector, int64_t first, int64_t count) {
  if (is_plain_load(vector))
    return load(vector->name, vector.scalar(), {vector[0] + first}, boolean(true), static_cast<int>(count));
  return shuffle({vector}, run_of(first, count));
}

// Within each piece of `side` lanes, the low or high halves of `a` and `b` in turns.
Expr zipped(const Expr& a, const Expr& b, int64_t side, bool high) {
  std::vector<int64_t> picks;
  for (int64_t lane = 0; lane < a.lanes(); ++lane)
    picks.push_back((lane % 2 * a.lanes()) + (lane / side * side) + (high ? side / 2 : 0) + (lane % side / 2));
  return shuffle({a, b}, picks);
}

}  // namespace

Exprs transposed(Exprs columns, const std::function<Expr(const Expr&)>& keep) {
  const int64_t count = std::ssize(columns);
  const int64_t lanes = columns[0].lanes();
  const int64_t side = std::min(std::gcd(count, lanes), kPieceBytes / bytes_of(columns[0].scalar()));
  for (Expr& column : columns) column = is_plain_load(column) ? column : keep(column);
  Exprs rows;
  for (int64_t top = 0; top < lanes; top += side) {
    Exprs squares;
    for (int64_t i = 0; i < side; ++i) {
      Exprs pieces;
      for (int64_t column = i; column < count; column += side) pieces.push_back(piece_of(columns[column], top, side));
      squares.push_back(keep(shuffle(pieces, run_of(0, count))));
    }
    for (int64_t done = 1; done < side; done *= 2) {
      const Exprs before = squares;
      for (int64_t i = 0; i < side; ++i)
        squares[i] = keep(zipped(before[i / 2], before[(i + side) / 2], side, i % 2 != 0));
    }
    rows.insert(rows.end(), squares.begin(), squares.end());
  }
  return rows;
}

}  // namespace plait
