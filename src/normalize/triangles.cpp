// A factorization or a solve can be written by rows, by columns or by dot products. All become one order: each step
// finishes one row and column and passes them on, and most of that passing on waits for the end of a block of steps,
// where it is a matrix product. Every element keeps the order of its updates.
#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// Independent right-hand sides are solved this many at a time, which then stay in one core's cache.
constexpr int64_t kStripRows = 96;
constexpr int64_t kStripColumns = 64;
constexpr size_t kMostPieces = 12;

// An assignment with no reduction in its value, and when it is to run.
struct Piece {
  Statement statement;
  Expr domain;
  Expr step;  // the counter that becomes the step; absent if it runs before all steps
  Expr side;  // the counter of the right-hand sides, if those are independent
  bool is_update = false;
  bool is_deferred = false;  // to the end of its block
  Expr across;               // in a panel, the counter that has left the block
  size_t rank = 0;           // among the pieces of one step
};

Expr primed(const Expr& e, const Statement& statement, size_t depth) {
  ExprMap<Expr> names;
  for (const Range& loop : std::span(statement.loops).subspan(depth)) names[loop.var] = variable(loop.var->name + "'");
  return substitute(e, names);
}

class Triangle {
 public:
  // With three loops it ends in products. With two it only trades reading a column for updating a row.
  Triangle(const Form& form, size_t first, size_t last, size_t depth, size_t loops)
      : form_(form), first_(first), last_(last), depth_(depth), has_blocks_(loops == 3) {}

  std::optional<Form> run() {
    for (size_t position = first_; position < last_; ++position) {
      if (!add_pieces(position)) return std::nullopt;
    }
    if (pieces_.size() > kMostPieces || std::ranges::none_of(pieces_, [&](const Piece& p) { return is_product(p); }))
      return std::nullopt;
    if (!expand_locals()) return std::nullopt;
    for (const int64_t direction : {1, -1}) {
      direction_ = direction;
      if (!choose_steps(0)) continue;
      const auto steps = hull_of_all(&Piece::step);
      if (has_blocks_) find_sides();
      std::map<double, Expr> domains;
      for (const Piece& piece : pieces_) domains[piece.statement.order] = piece.domain;
      if (!steps || (has_blocks_ && !(defer_products() && keeps_order()))) return std::nullopt;
      if (has_blocks_ && !strips_.var && direction > 0) delay_panels(domains);
      return rewritten(*steps);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::span<const Range> own_loops(const Piece& piece) const {
    return std::span(piece.statement.loops).subspan(depth_);
  }

  [[nodiscard]] bool is_in_strips(const Piece& piece) const { return strips_.var && piece.side; }

  // The points of a let that its one reader needs, or else all that exist.
  [[nodiscard]] Expr needed_points(const Statement& let) const {
    const std::vector<size_t> users = form_.users(let.buffer);
    const Statement& reader = form_.statements()[users.back()];
    std::vector<StatementRead> reads = reads_in(reader);
    std::erase_if(reads, [&](const Read& read) { return read.load->name != let.buffer; });
    if (users.size() != 2 || reads.size() != 1 || let.pure == let.outer) return boolean(true);
    Exprs others = variables_of(std::span(reader.loops).subspan(let.outer));
    std::ranges::copy(variables_of(reads[0].folds), std::back_inserter(others));
    const Expr points = form_.projected(
        both(exact_part(form_.domain(reader, reads[0])), all_equal(let.indices, indices_of(reads[0].load))), others);
    return points ? points : boolean(true);
  }

  // The last piece's steps may then start before the element has its first value, if they can be regrouped exactly.
  void give_own_total() {
    Piece update = pieces_.back();
    const Expr target = update.statement.target();
    const Range step = update.statement.loops.back();
    const Expr total = variable("#total", target.scalar());
    const Expr term = substitute(update.statement.value, target, total);
    const auto combine = combine_of(term, total);
    const auto may_be_target = [&](const Read& read) {
      return read.load->name == target->name &&
             !form_.is_impossible({both(update.domain, all_equal(indices_of(target), indices_of(read.load)))});
    };
    if (!combine || !may_reorder(*combine, target.scalar(), false) || mentions(target, step.var) ||
        mentions(update.statement.condition, step.var) || std::ranges::any_of(reads_in(term), may_be_target))
      return;
    Piece finish{update.statement};
    finish.statement.loops.pop_back();
    finish.domain = form_.domain(finish.statement);
    if (!form_.reads_inside(target, known_part(finish.domain))) return;
    const Buffer own{.name = form_.unique(plain_name(update.statement.stage) + "_total"),
                     .scalar = target.scalar(),
                     .kind = BufferKind::Var,
                     .leading = variables_of(finish.statement.loops),
                     .where = update.statement.where};
    form_.algorithm.buffers[own.name] = own;
    Piece start = finish;
    for (Piece* piece : {&start, &update}) {
      piece->statement.stage = piece->statement.buffer = own.name;
      piece->statement.indices = own.leading;
    }
    start.statement.value = identity_of(*combine, target.scalar());
    update.statement.value = substitute(term, total, update.statement.target());
    finish.statement.value = apply(*combine, {target, update.statement.target()});
    pieces_.pop_back();
    for (Piece* piece : {&start, &update, &finish}) {
      piece->statement.order = static_cast<double>(pieces_.size());
      pieces_.push_back(*piece);
    }
  }

  bool add_pieces(size_t position) {
    Statement statement = form_.statements()[position];
    Expr domain = form_.domain(statement);
    // What is local gets a new layout, which only the nest's own statements would know.
    if (form_.is_let(statement) || form_.buffer(statement.buffer).leading.size() > depth_) {
      const std::vector<size_t> users = form_.users(statement.buffer);
      if (users.front() < first_ || users.back() >= last_) return false;
    }
    if (form_.is_let(statement)) domain = both(domain, needed_points(statement));
    statement.order = static_cast<double>(pieces_.size());
    // The diagonal may be written under a test, as a[i, i] where j == i.
    const Exprs vars = variables_of(std::span(statement.loops).subspan(depth_));
    if (vars.size() == 2 && !statement.indices.empty() && !mentions(statement.target(), vars[1]) &&
        statement.indices.back() == vars[0] && form_.implies(domain, eq(vars[0], vars[1])))
      statement.indices.back() = vars[1];
    // Elsewhere such a test leaves one side.
    for (const Expr& test : conjuncts(domain)) {
      for (const Expr& side :
           test.is(Op::Not) && test[0].is(Op::IsZero) ? Exprs{lt(test[0][0], 0), lt(0, test[0][0])} : Exprs()) {
        if (form_.implies(domain, side)) domain = substitute(domain, test, side);
      }
    }
    const Expr target = statement.target();
    const bool reduces = statement.value.is(Op::Reduce) && !reads(statement.value[5], statement.buffer);
    if (reduces) {
      const Reduction reduction(statement.value);
      statement.value = reduction.start;
      statement.reorderable = false;
      if (form_.is_risky(statement)) return false;
      if (reduction.start != target) pieces_.push_back({statement, domain});
      statement.order = static_cast<double>(pieces_.size());
      statement.loops.insert(statement.loops.end(), reduction.loops.begin(), reduction.loops.end());
      statement.value = substitute(reduction.step, reduction.total, target);
      statement.is_relaxed = reduction.is_relaxed;
      domain = both(domain, inside(reduction.loops));
    }
    // Lets that were merged into it may have brought reads of its own array.
    const Expr total = variable("#total", target.scalar());
    const Expr step = substitute(statement.value, target, total);
    const auto combine = reads(step, statement.buffer) ? std::nullopt : combine_of(step, total);
    statement.reorderable = combine && may_reorder(*combine, target.scalar(), statement.is_relaxed);
    const auto steps = std::ranges::count_if(std::span(statement.loops).subspan(depth_),
                                             [&](const Range& loop) { return !mentions(target, loop.var); });
    pieces_.push_back({statement, domain, {}, {}, steps == 1 && reads(statement.value, statement.buffer)});
    if (pieces_.back().is_update && !has_blocks_ && !reduces && form_.shared_depth(position) < statement.loops.size())
      give_own_total();
    const auto is_plain = [](const Read& access) { return std::ranges::all_of(indices_of(access.load), is_exact); };
    return !contains(statement.value, Op::Reduce) && !form_.is_risky(statement) && is_exact(domain) &&
           (steps == 0 || (steps == 1 && reads(statement.value, statement.buffer))) &&
           std::ranges::all_of(accesses_in(statement), is_plain);
  }

  [[nodiscard]] const Range& step_of(const Piece& update) const {
    return *std::ranges::find_if(own_loops(update),
                                 [&](const Range& loop) { return !mentions(update.statement.target(), loop.var); });
  }

  // A product of dense matrices over many steps, one of which the nest itself writes.
  [[nodiscard]] bool is_product(const Piece& piece) const {
    if (!piece.is_update || own_loops(piece).size() != (has_blocks_ ? 3 : 2)) return false;
    const Expr& step = step_of(piece).var;
    const auto is_column = [&](const Read& read) {
      const Exprs cell = indices_of(read.load);
      return mentions(read.load, step) && !mentions(cell.back(), step) &&
             mentions_any(cell.back(), variables_of(own_loops(piece)));
    };
    if (!has_blocks_ && (pieces_.size() < 2 || std::ranges::none_of(reads_in(piece.statement.value), is_column)))
      return false;
    bool is_recurrent = false;
    for (const Read& read : reads_in(piece.statement.value)) {
      const auto is_counter = [](const Expr& index) { return Linear(index).terms.size() <= 1; };
      if (!std::ranges::all_of(indices_of(read.load), is_counter)) return false;
      is_recurrent = is_recurrent || (mentions(read.load, step) && std::ranges::any_of(pieces_, [&](const Piece& p) {
                                        return p.statement.buffer == read.load->name;
                                      }));
    }
    const Expr other = primed(step, piece.statement, depth_);
    return is_recurrent &&
           !form_.is_impossible(
               {all_of({piece.domain, substitute(piece.domain, step, other), lt(step + (2 * kBlockSteps), other)})});
  }

  // That an instance of `a` must precede one of `b`, whose counters are primed.
  const Expr& dependence(size_t a, size_t b) {
    const auto [entry, is_new] = dependences_.try_emplace({pieces_[a].statement.order, pieces_[b].statement.order});
    if (!is_new) return entry->second;
    const Statement& early = pieces_[a].statement;
    const Statement& late = pieces_[b].statement;
    const std::vector<StatementRead> of_early = accesses_in(early);
    const std::vector<StatementRead> of_late = accesses_in(late);
    Exprs meetings;
    for (const StatementRead& x : of_early) {
      for (const StatementRead& y : of_late) {
        if (x.load->name != y.load->name || (&x != &of_early.back() && &y != &of_late.back())) continue;
        const Expr meets = all_equal(indices_of(x.load), indices_of(primed(y.load, late, depth_)));
        if (std::ranges::count(meetings, meets) == 0) meetings.push_back(meets);
      }
    }
    Exprs later = variables_of(late.loops);
    for (Expr& var : later) var = primed(var, late, depth_);
    const bool commutes = early.order == late.order && early.reorderable;
    return entry->second = commutes
                               ? boolean(false)
                               : both(any_of(meetings), precedes(early, variables_of(early.loops), late, later, false));
  }

  bool can_depend(size_t a, size_t b, const Expr& condition) {
    return !form_.is_impossible({all_of(
        {dependence(a, b), condition, pieces_[a].domain, primed(pieces_[b].domain, pieces_[b].statement, depth_)})});
  }

  [[nodiscard]] Expr time_of(size_t piece, bool is_primed) const {
    const Expr time = pieces_[piece].step * direction_;
    return is_primed ? primed(time, pieces_[piece].statement, depth_) : time;
  }

  bool runs_back(size_t a, size_t b) {
    if (!pieces_[a].step) return pieces_[b].step ? false : a >= b && can_depend(a, b, boolean(true));
    if (!pieces_[b].step) return can_depend(a, b, boolean(true));
    return can_depend(a, b, a == b ? le(time_of(b, true), time_of(a, false)) : lt(time_of(b, true), time_of(a, false)));
  }

  bool choose_steps(size_t next) {
    if (next == pieces_.size()) return rank_pieces();
    Piece& piece = pieces_[next];
    Exprs candidates = piece.is_update ? Exprs{step_of(piece).var} : variables_of(own_loops(piece));
    if (!piece.is_update) candidates.insert(candidates.begin(), Expr());
    for (const Expr& step : candidates) {
      piece.step = step;
      bool is_legal = true;
      for (size_t other = 0; other <= next && is_legal; ++other)
        is_legal = !runs_back(other, next) && (other == next || !runs_back(next, other));
      if (is_legal && choose_steps(next + 1)) return true;
    }
    return false;
  }

  // Within a step, each runs after those that it needs.
  bool rank_pieces() {
    std::vector<size_t> left(pieces_.size());
    std::iota(left.begin(), left.end(), 0);
    for (size_t rank = 0; !left.empty(); ++rank) {
      const auto ready = std::ranges::find_if(left, [&](size_t b) {
        return !pieces_[b].step || std::ranges::none_of(left, [&](size_t a) {
          return a != b && pieces_[a].step && can_depend(a, b, eq(time_of(a, false), time_of(b, true)));
        });
      });
      if (ready == left.end()) return false;
      pieces_[*ready].rank = rank;
      left.erase(ready);
    }
    return true;
  }

  [[nodiscard]] Expr block_start(const Expr& step) const { return step / kBlockSteps * kBlockSteps; }

  // Cuts each product in two along every loop that its step bounds. The part outside the step's block can wait.
  bool defer_products() {
    bool has_deferred = false;
    for (size_t i = 0, count = pieces_.size(); i < count; ++i) {
      if (!is_product(pieces_[i])) continue;
      Piece far = pieces_[i];
      const Expr step = far.step;
      std::vector<Piece> near;
      for (const Range& loop : own_loops(pieces_[i])) {
        const bool is_above = loop.var != step && form_.implies(far.domain, le(step, loop.var));
        if (loop.var == step || (!is_above && !form_.implies(far.domain, le(loop.var, step)))) continue;
        const Expr is_far = is_above ? le(block_start(step) + kBlockSteps, loop.var) : lt(loop.var, block_start(step));
        near.push_back(far);
        near.back().domain = both(far.domain, negate(is_far));
        if (form_.is_impossible({near.back().domain})) near.pop_back();
        far.domain = both(far.domain, is_far);
      }
      far.is_deferred = !near.empty();
      has_deferred = has_deferred || far.is_deferred;
      pieces_[i] = std::move(far);
      for (Piece& part : near) part.statement.stage = form_.unique(plain_name(part.statement.stage) + "_near");
      pieces_.insert(pieces_.end(), near.begin(), near.end());
    }
    return has_deferred;
  }

  // The steps were chosen to keep every dependence, so only what waits can break one.
  bool keeps_order() {
    for (size_t a = 0; a < pieces_.size(); ++a) {
      for (size_t b = 0; b < pieces_.size() && pieces_[a].is_deferred; ++b) {
        if (!pieces_[b].step || (pieces_[b].is_deferred && pieces_[b].rank > pieces_[a].rank)) continue;
        const Expr later = primed(pieces_[b].step, pieces_[b].statement, depth_);
        Expr condition = eq(block_start(pieces_[a].step), block_start(later));
        const Expr cell = pieces_[a].statement.target();
        if (a == b)
          condition = both(condition,
                           negate(all_equal(indices_of(cell), indices_of(primed(cell, pieces_[a].statement, depth_)))));
        if (can_depend(a, b, condition)) return false;
      }
    }
    return true;
  }

  // What a step does past its block in just one direction makes up two panels. They wait until the block itself is
  // done, and then go strip by strip, each of which stays in the cache for all of the steps.
  void delay_panels(const std::map<double, Expr>& domains) {
    const std::vector<Piece> whole = pieces_;
    Expr end;
    for (size_t i = 0; i < whole.size(); ++i) {
      const Piece& piece = whole[i];
      for (const Range& loop : piece.step && !piece.is_deferred ? own_loops(piece) : std::span<const Range>()) {
        const Expr is_past = le(block_start(piece.step) + kBlockSteps, loop.var);
        if (loop.var == piece.step || form_.is_impossible({both(pieces_[i].domain, is_past)})) continue;
        Piece panel = pieces_[i];
        panel.across = loop.var;
        panel.domain = both(panel.domain, is_past);
        panel.statement.stage = form_.unique(plain_name(piece.statement.stage) + "_panel");
        pieces_[i].domain = both(pieces_[i].domain, negate(is_past));
        pieces_.push_back(panel);
        const auto range = hull({piece.statement, domains.at(piece.statement.order)}, loop.var);
        if (!range) return void(pieces_ = whole);
        end = end ? max(end, range->hi) : range->hi;
      }
    }
    std::erase_if(pieces_, [&](const Piece& piece) { return form_.is_impossible({piece.domain}); });
    for (size_t a = 0; a < pieces_.size(); ++a) {
      for (size_t b = 0; b < pieces_.size() && pieces_[a].across; ++b) {
        const Piece& late = pieces_[b];
        if (!late.step || late.is_deferred) continue;
        const Expr is_apart =
            late.across ? negate(eq(pieces_[a].across, primed(late.across, late.statement, depth_))) : boolean(true);
        if (can_depend(a, b, both(eq(block_start(pieces_[a].step), block_start(time_of(b, true))), is_apart)))
          return void(pieces_ = whole);
      }
    }
    if (end) panels_ = {variable(form_.unique("strip")), {}, divide_up(end, kBlockSteps)};
  }

  // Loops over `vars` that run exactly the points of `domain`, inside `outer`.
  [[nodiscard]] std::optional<Box> loops_over(const Expr& domain, const Exprs& vars, std::vector<Range> outer) const {
    Box result;
    for (size_t d = 0; d < vars.size(); ++d) {
      const Expr shadow = form_.projected(domain, {vars.begin() + static_cast<ptrdiff_t>(d) + 1, vars.end()});
      Exprs bounds = shadow ? conjuncts(shadow) : Exprs();
      std::erase_if(bounds, [&](const Expr& bound) { return !mentions(bound, vars[d]); });
      for (size_t i = bounds.size(); i-- > 0;) {
        Exprs others = bounds;
        others.erase(others.begin() + static_cast<ptrdiff_t>(i));
        if (form_.implies(both(inside(outer), all_of(others)), bounds[i])) bounds = others;
      }
      const auto box = box_of(all_of(bounds), {vars[d]});
      if (!box) return std::nullopt;
      result.loops.push_back(outer.emplace_back(box->loops[0]));
    }
    result.test = form_.unless_implied(inside(outer), domain);
    return result;
  }

  // The one range that holds `var` in every instance.
  [[nodiscard]] std::optional<Range> hull(const Piece& piece, const Expr& var) const {
    Exprs vars = variables_of(own_loops(piece));
    std::erase(vars, var);
    const Expr shadow = form_.projected(piece.domain, vars);
    const auto box = shadow ? box_of(shadow, {var}) : std::nullopt;
    return box ? std::optional(box->loops[0]) : std::nullopt;
  }

  // Partial results lie as the matrix does that they go to.
  void align_with_reader(const std::string& name) {
    const auto reads_across = [&](const Piece& piece) {
      const Exprs& cell = piece.statement.indices;
      return piece.statement.buffer != name && cell.size() >= 2 &&
             std::ranges::any_of(reads_in(piece.statement.value), [&](const Read& read) {
               return read.load->name == name && read.load->args.size() == depth_ + 3 &&
                      read.load[depth_] == cell.back() && read.load[depth_ + 1] == cell[cell.size() - 2];
             });
    };
    if (std::ranges::none_of(pieces_, reads_across)) return;
    const auto transposed = [&](Exprs cell) { return std::swap(cell[depth_], cell[depth_ + 1]), cell; };
    for (Piece& piece : pieces_) {
      if (piece.statement.buffer == name) piece.statement.indices = transposed(piece.statement.indices);
      rewrite(piece.statement, [&](const Expr& e) {
        return e.is(Op::Load) && e->name == name ? load(name, e.scalar(), transposed(indices_of(e))) : e;
      });
    }
  }

  // What was local to an iteration now has an element for each.
  bool expand_locals() {
    for (const Piece& piece : pieces_) {
      Buffer& array = form_.buffer(piece.statement.buffer);
      if (array.kind == BufferKind::Var && array.leading.size() > depth_ && !array.dimensions.empty()) return false;
      if (array.kind != BufferKind::Let && array.leading.size() <= depth_) continue;
      align_with_reader(array.name);
      array.dimensions.clear();
      array.extents.clear();
      for (const Expr& index : std::span(piece.statement.indices).subspan(depth_)) {
        const auto range = hull(piece, index);
        if (!range || !form_.implies(piece.domain, le(0, index))) return false;
        array.dimensions.push_back(plain_name(index->name));
        array.extents.push_back(max(range->hi, 0));
        for (const Piece& other : pieces_) {
          const size_t d = depth_ + array.extents.size() - 1;
          const auto more = other.statement.buffer == array.name ? hull(other, other.statement.indices[d]) : range;
          if (!more) return false;
          array.extents.back() = max(array.extents.back(), more->hi);
        }
      }
      array.kind = BufferKind::Var;
      array.leading.resize(depth_);
      array.defined_where.clear();
      form_.temporaries.erase(array.name);
    }
    return true;
  }

  // A product's tiles and panels then start where it does.
  void count_from_corner(Statement& product) const {
    product.loops.back().reversed = direction_ < 0;
    for (size_t d = product.outer; d + 1 < product.loops.size(); ++d) {
      const Range loop = product.loops[d];
      const Expr corner = extreme_over(loop.lo, std::span(product.loops).first(d).subspan(product.outer), Side::Lowest);
      if (!corner || contains(corner, Op::Max) || contains(corner, Op::Min)) continue;
      product.transform([&](const Expr& e) { return substitute(e, loop.var, loop.var + corner); });
      product.loops[d] = {loop.var, loop.lo - corner, loop.hi - corner};
    }
    product.outer = product.pure;
  }

  std::optional<Statement> restated(const Piece& piece, const Range& blocks, const Range& steps) {
    Statement statement = piece.statement;
    std::vector<Range> loops(statement.loops.begin(), statement.loops.begin() + static_cast<ptrdiff_t>(depth_));
    Exprs vars = variables_of(own_loops(piece));
    std::ranges::stable_sort(vars, {}, [&](const Expr& var) {
      return std::ranges::find_if(statement.indices, [&](const Expr& index) { return mentions(index, var); });
    });
    Expr domain = piece.domain;
    ExprMap<Expr> names;
    if (is_in_strips(piece)) {
      loops.push_back(strips_);
      domain = both(domain, within(piece.side - strips_.var * strip_, 0, strip_));
    }
    if (piece.step) {
      if (has_blocks_) loops.push_back(blocks);
      if (has_blocks_) domain = substitute(domain, piece.step / kBlockSteps, blocks.var);
      if (piece.is_deferred) domain = both(domain, within(piece.step - blocks.var * kBlockSteps, 0, kBlockSteps));
      if (piece.across) {
        loops.push_back({panels_.var, blocks.var + 1, panels_.hi});
        domain = both(domain, within(piece.across - panels_.var * kBlockSteps, 0, kBlockSteps));
      }
      if (!piece.is_deferred) {
        loops.push_back(steps);
        names[piece.step] = steps.var;
        std::erase(vars, piece.step);
      }
    }
    for (Expr& var : vars) var = names[var] = form_.new_loop(var);
    auto box = loops_over(substitute(domain, names), vars, loops);
    if (!box) return std::nullopt;
    statement.transform([&](const Expr& e) { return substitute(e, names); });
    statement.outer = loops.size();
    loops.insert(loops.end(), box->loops.begin(), box->loops.end());
    statement.loops = std::move(loops);
    statement.pure = statement.loops.size();
    statement.condition = box->test;
    if (piece.is_deferred) count_from_corner(statement);
    return statement;
  }

  [[nodiscard]] std::optional<Range> hull_of_all(Expr Piece::* counter) const {
    Range all;
    for (const Piece& piece : pieces_) {
      if (!(piece.*counter)) continue;
      const auto range = hull(piece, piece.*counter);
      if (!range) return std::nullopt;
      all = {piece.is_update ? piece.*counter : all.var, all.lo ? min(all.lo, range->lo) : range->lo,
             all.hi ? max(all.hi, range->hi) : range->hi};
    }
    return all;
  }

  // Whether no dependence joins two values of the index that is `from_end` places from the last. What waits for
  // nothing in the nest, such as the reciprocals of a diagonal, may serve all sides.
  bool is_independent(size_t from_end) {
    const auto all = std::views::iota(size_t{0}, pieces_.size());
    for (const size_t a : all) {
      Piece& piece = pieces_[a];
      const Exprs& cell = piece.statement.indices;
      piece.side = cell.size() < depth_ + 2 ? Expr() : cell[cell.size() - 1 - from_end];
      if (piece.side && piece.side != piece.step && std::ranges::count(own_loops(piece), piece.side, &Range::var) > 0)
        continue;
      piece.side = {};
      if (piece.step || std::ranges::any_of(all, [&](size_t b) { return can_depend(b, a, boolean(true)); }))
        return false;
    }
    for (const size_t a : all) {
      for (const size_t b : all) {
        if (pieces_[a].side && pieces_[b].side &&
            can_depend(a, b, negate(eq(pieces_[a].side, primed(pieces_[b].side, pieces_[b].statement, depth_)))))
          return false;
      }
    }
    return true;
  }

  void find_sides() {
    for (const size_t from_end : {0, 1}) {
      const auto all = is_independent(from_end) ? hull_of_all(&Piece::side) : std::nullopt;
      if (!all) continue;
      strip_ = from_end == 0 ? kStripColumns : kStripRows;
      strips_ = {variable(form_.unique(plain_name(all->var->name) + "_strip")), all->lo / strip_,
                 divide_up(all->hi, strip_)};
      return;
    }
  }

  std::optional<Form> rewritten(const Range& all) {
    const Range blocks{variable(form_.unique(plain_name(all.var->name) + "_block")), all.lo / kBlockSteps,
                       divide_up(all.hi, kBlockSteps), direction_ < 0};
    const Expr start = blocks.var * kBlockSteps;
    Range steps{form_.new_loop(all.var), all.lo, all.hi, direction_ < 0};
    if (has_blocks_)
      steps = {steps.var, all.lo == 0 ? start : max(start, all.lo), min(start + kBlockSteps, all.hi), steps.reversed};
    const Range steps_of_panels{form_.new_loop(all.var), steps.lo, steps.hi};
    std::ranges::stable_sort(pieces_, {}, [&](const Piece& piece) {
      return std::tuple(is_in_strips(piece), bool(piece.step), piece.is_deferred, bool(piece.across), piece.rank);
    });
    Statements made;
    for (const Piece& piece : pieces_) {
      const auto statement = restated(piece, blocks, piece.across ? steps_of_panels : steps);
      if (!statement) return std::nullopt;
      made.push_back(*statement);
    }
    Statements& list = form_.statements();
    list.insert(list.erase(list.begin() + static_cast<ptrdiff_t>(first_), list.begin() + static_cast<ptrdiff_t>(last_)),
                made.begin(), made.end());
    form_.tidy();
    return std::move(form_);
  }

  Form form_;
  size_t first_;
  size_t last_;
  size_t depth_;  // the loops that stay around it
  bool has_blocks_;
  int64_t direction_ = 1;
  Range strips_;
  Range panels_;
  int64_t strip_ = 0;
  std::vector<Piece> pieces_;
  std::map<std::pair<double, double>, Expr> dependences_;
};

// How many loops its deepest part has, those of a reduction included.
size_t depth_of(const Statement& statement) {
  return statement.loops.size() + (statement.value.is(Op::Reduce) ? Reduction(statement.value).loops.size() : 0);
}

void restate_nests(Form& form, size_t loops) {
  ExprSet tried;
  for (size_t position = 0; position < form.statements().size(); ++position) {
    const Statements& all = form.statements();
    const Statement& hot = all[position];
    const size_t depth = std::max(depth_of(hot), loops) - loops;
    if (depth_of(hot) < loops || hot.outer <= depth || !tried.insert(hot.loops[depth].var).second) continue;
    size_t first = position;
    size_t last = position + 1;
    while (first > 0 && loops_in_common(all[first - 1], hot) > depth) --first;
    while (last < all.size() && loops_in_common(all[last], hot) > depth) ++last;
    const size_t after = all.size() - last;
    auto restated = last - first <= kMostPieces ? Triangle(form, first, last, depth, loops).run() : std::nullopt;
    if (!restated) continue;
    form = *std::move(restated);
    position = form.statements().size() - after - 1;
  }
}

}  // namespace

void block_triangles(Form& form) {
  for (const size_t loops : {3, 2}) restate_nests(form, loops);
}

}  // namespace plait::normal
