#include "schedule/boundaries.h"

#include <algorithm>
#include <ranges>

#include "ir/index.h"

namespace plait {
namespace {

Signature without_assumptions(Signature signature) {
  std::erase_if(signature.requirements, [](const Requirement& each) { return each.message.empty(); });
  return signature;
}

Exprs expressions_of(const Statement& statement) {
  Exprs all = {statement.condition, statement.target(), statement.value};
  for (const Range& loop : statement.loops) {
    if (loop.lo) all.insert(all.end(), {loop.lo, loop.hi});
  }
  return all;
}

// How far `index` ranges over `loops`, where `guard` holds. A bound is absent if there is none.
Range range_of(const Expr& index, const std::vector<Range>& loops, const Expr& guard) {
  const Expr last = extreme_over(index, loops, Side::Highest);
  Range range{{}, extreme_over(index, loops, Side::Lowest), last ? last + 1 : last};
  const Exprs counters = variables_of(loops);
  for (const Expr& test : conjuncts(guard)) {
    if (!test.is(Op::NonNeg) || !mentions_any(test, counters) || !range.lo || !range.hi) continue;
    if (const Expr rest = index - test[0]; !mentions_any(rest, counters)) range.lo = max(range.lo, rest);
    if (const Expr rest = index + test[0]; !mentions_any(rest, counters)) range.hi = min(range.hi, rest + 1);
  }
  return range;
}

}  // namespace

std::vector<std::string> arrays_in(const Statement& statement) {
  std::vector<std::string> names = {statement.buffer};
  const auto note = [&](const Expr& e) {
    if ((e.is(Op::Load) || e.is(Op::Inlined)) && std::ranges::count(names, e->name) == 0) names.push_back(e->name);
    return contains(e, Op::Load) || contains(e, Op::Inlined);
  };
  for (const Expr& e : expressions_of(statement)) visit(e, note);
  return names;
}

Boundaries::Boundaries(const Algorithm& algorithm)
    : algorithm(algorithm),
      signature(without_assumptions(algorithm.signature)),
      facts_(signature.facts()),
      live_(algorithm.statements.size()) {
  const std::vector<Statement>& statements = algorithm.statements;
  for (size_t position = 0; position < statements.size(); ++position) {
    for (const std::string& name : arrays_in(statements[position]))
      lives_.try_emplace(name, Life{position}).first->second.last = position;
    lives_.at(statements[position].buffer).last_write = position;
  }
  for (const auto& [name, life] : lives_) {
    if (!algorithm.buffers.at(name).is_internal()) continue;
    for (size_t position = life.first + 1; position <= life.last; ++position) live_[position].push_back(name);
  }
  for (const Statement& statement : std::views::reverse(statements)) {
    std::vector<Range> loops = statement.loops;
    if (algorithm.buffers.at(statement.buffer).kind == BufferKind::Let) {
      const auto own = regions_.find(statement.buffer);
      if (own == regions_.end()) continue;
      for (size_t d = statement.outer; d < statement.pure && own->second.is_known; ++d)
        loops[d] = {loops[d].var, own->second.box[d].lo, own->second.box[d].hi};
    }
    for (const StatementRead& read : reads_in(statement)) {
      if (read.load->name != statement.buffer && algorithm.buffers.at(read.load->name).kind == BufferKind::Let)
        note_read(read, loops);
    }
    for (const Expr& whole : expressions_of(statement)) {
      visit(whole, [&](const Expr& e) {
        if (e.is(Op::Inlined)) regions_[e->name].is_known = false;
        return contains(e, Op::Inlined);
      });
    }
  }
}

void Boundaries::note_read(const StatementRead& read, std::vector<Range> loops) {
  loops.resize(read.loops);
  loops.insert(loops.end(), read.folds.begin(), read.folds.end());
  Region& region = regions_[read.load->name];
  const Exprs cell = indices_of(read.load);
  region.box.resize(cell.size());
  for (size_t d = 0; d < cell.size() && region.is_known; ++d) {
    const Range range = range_of(cell[d], loops, read.condition);
    Range& all = region.box[d];
    region.is_known = range.lo && range.hi;
    if (!region.is_known) return;
    all.lo = facts_.simplify(all.lo ? min(all.lo, range.lo) : range.lo);
    all.hi = facts_.simplify(all.hi ? max(all.hi, range.hi) : range.hi);
    region.is_read_by_data = region.is_read_by_data || !is_affine(cell[d]);
  }
  region.is_read_by_data = region.is_read_by_data || !is_affine(inside(loops));
}

bool Boundaries::has_box(const std::string& array) {
  const Buffer& buffer = algorithm.buffers.at(array);
  const auto is_of_sizes = [](const Expr& e) { return !contains(e, Op::Load) && !contains(e, Op::Checked); };
  if (!buffer.leading.empty()) return false;
  if (buffer.kind == BufferKind::Var) return std::ranges::all_of(buffer.extents, is_of_sizes);
  const auto found = regions_.find(array);
  if (found == regions_.end() || !found->second.is_known || found->second.is_read_by_data) return false;
  Region& region = found->second;
  if (region.is_whole) return *region.is_whole;
  const Statement& let = algorithm.statements[lives_.at(array).last_write];
  Facts facts = facts_;
  std::vector<Range> points = region.box;
  for (size_t d = 0; d < points.size(); ++d) facts.bind(points[d].var = let.indices[d], points[d].lo, points[d].hi);
  const Expr claim = both(all_of(buffer.defined_where), let.used_where);
  const auto is_proved = [&] {
    if (!solver_) solver_.emplace(signature);
    return !solver_->possible({both(inside(points), negate(claim))});
  };
  return *(region.is_whole = is_affine(inside(points)) && (facts.proves(claim) || is_proved()));
}

std::vector<Range> Boundaries::box_of(const std::string& array) const {
  const Buffer& buffer = algorithm.buffers.at(array);
  if (buffer.kind == BufferKind::Let) return regions_.at(array).box;
  std::vector<Range> box;
  for (const Expr& extent : buffer.extents) box.push_back({{}, 0, extent});
  return box;
}

std::string Boundaries::obstacle_at(size_t position) {
  if (position == 0) return "";
  const std::vector<Statement>& statements = algorithm.statements;
  const Statement& first = statements[position];
  const Statement& before = statements[position - 1];
  if (first.outer > 0 && before.outer > 0 && first.loops[0].var == before.loops[0].var)
    return "it shares the loop " + plain_name(first.loops[0].var->name) + " with the statement before it";
  if (first.has_start || !statements[position + (first.is_start ? 1 : 0)].helper.empty())
    return "it continues the reduction before it";
  for (const std::string& name : live_[position]) {
    if (!has_box(name))
      return plain_name(name) + " would pass from one group to another, and the elements in use are no fixed box";
  }
  return "";
}

}  // namespace plait
