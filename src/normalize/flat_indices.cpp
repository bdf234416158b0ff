#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "normalize/polynomial.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

constexpr size_t kMostLoopsOfAStatement = 10;
constexpr int64_t kLongRow = 32;
constexpr int64_t kMostPhases = 8;

// A loop from the start of a row, as the quotient and remainder of its counter.
class Division {
 public:
  // Without `may_overrun`, the divisor must divide the extent.
  static std::optional<Division> of(Form& form, const Range& loop, const Polynomial& divisor, bool may_overrun) {
    const Expr width = divisor.index();
    if (!is_steady(loop.lo) || !is_steady(loop.hi) || !is_steady(width) || width.integer().value_or(2) < 2 ||
        !form.implies(boolean(true), non_negative(width)))
      return std::nullopt;
    const auto count = Polynomial(loop.hi).exactly_over(divisor);
    const auto first = Polynomial(loop.lo).exactly_over(divisor);
    if (!first || first->index().integer().value_or(-1) < 0 ||
        (count ? count->index() == 1 : !may_overrun || !width.is(Op::Const)))
      return std::nullopt;
    const std::string name = plain_name(loop.var->name);
    return Division(form, loop,
                    {variable(form.unique(name)), first->index(),
                     count ? count->index() : divide_up(loop.hi, width->value), loop.reversed},
                    {variable(form.unique(name + "i")), 0, width, loop.reversed}, count.has_value());
  }

  // Puts the two loops in place of the one, and returns the test that keeps them inside it.
  Expr replace_in(std::vector<Range>& loops) const {
    const auto place = std::ranges::find(loops, whole_.var, &Range::var);
    for (Range& loop : std::span(place + 1, loops.end()))
      loop = {loop.var, (*this)(loop.lo), (*this)(loop.hi), loop.reversed};
    *place = inner_;
    loops.insert(place, outer_);
    return is_even_ ? boolean(true) : lt(counter(), whole_.hi);
  }

  Expr operator()(const Expr& e) const {
    return e ? rewrite(substitute(e, whole_.var, counter()), [this](const Expr& node) { return divided(node); }) : e;
  }

  // The indices of an array that is local to the loop.
  [[nodiscard]] Exprs local_cell(Exprs cell, size_t depth) const {
    cell[depth] = inner_.var;
    cell.insert(cell.begin() + static_cast<ptrdiff_t>(depth), outer_.var);
    return cell;
  }

 private:
  Division(const Form& form, Range whole, Range outer, Range inner, bool is_even)
      : form_(&form), whole_(std::move(whole)), outer_(std::move(outer)), inner_(std::move(inner)), is_even_(is_even) {}

  [[nodiscard]] Expr counter() const {
    if (inner_.hi.is(Op::Const)) return outer_.var * inner_.hi + inner_.var;
    return opaque((Polynomial(outer_.var) * Polynomial(inner_.hi) + Polynomial(inner_.var)).wide(), 0, whole_.hi - 1);
  }

  // (n * width + remainder) // (m * width) is n // m.
  [[nodiscard]] Expr divided(const Expr& e) const {
    const bool is_wide = e.scalar() == Scalar::I64 || e.scalar() == Scalar::Index;
    if (!(e.is(Op::Div) || e.is(Op::Mod)) || !is_wide || contains(e, Op::Load) || contains(e, Op::Checked)) return e;
    const Polynomial width(inner_.hi);
    const auto m = Polynomial(e[1]).exactly_over(width);
    const auto [n, remainder] = Polynomial(e[0]).divided_by(width);
    if (!m || n.may_wrap() || remainder != Polynomial(inner_.var) || !is_steady(m->index())) return e;
    // Where it divides the extent, it is not zero while the loop runs.
    const bool is_positive = m->index().is(Op::Const) ? m->index()->value > 0
                                                      : Polynomial(outer_.hi).exactly_over(*m) &&
                                                            form_->implies(boolean(true), non_negative(m->index()));
    if (!is_positive) return e;
    if (e.scalar() == Scalar::Index) {
      const Expr part = apply(e->op, {n.index(), m->index()});
      return !is_exact(part) ? e : e.is(Op::Div) ? part : part * inner_.hi + inner_.var;
    }
    if (e.is(Op::Div)) return n.wide() / m->wide();
    return m->index() == 1 ? remainder.wide() : (n.wide() % m->wide()) * width.wide() + remainder.wide();
  }

  const Form* form_;
  Range whole_;
  Range outer_;
  Range inner_;
  bool is_even_;
};

bool sizes_an_array(const Form& form, const Expr& var) {
  return std::ranges::any_of(form.algorithm.buffers, [&](const auto& entry) {
    return std::ranges::any_of(entry.second.extents, [&](const Expr& e) { return mentions(e, var); });
  });
}

// Splits the loop of `var`, which is one of the statement's own or that of a Reduce in it.
bool divide_loop(Form& form, size_t position, const Expr& var, const Polynomial& divisor, bool may_overrun) {
  Statement& statement = form.statements()[position];
  const auto own = std::ranges::find(statement.loops, var, &Range::var);
  if (statement.loops.size() >= kMostLoopsOfAStatement) return false;
  if (own == statement.loops.end()) {
    const Expr before = statement.value;
    statement.value = rewrite(before, [&](const Expr& e) {
      if (!e.is(Op::Reduce) || e[0] != var) return e;
      Reduction reduction(e);
      const auto division = Division::of(form, reduction.loops[0], divisor, false);
      if (!division) return e;
      division->replace_in(reduction.loops);
      reduction.step = (*division)(reduction.step);
      return reduction.expr();
    });
    return statement.value != before;
  }
  const auto depth = static_cast<size_t>(own - statement.loops.begin());
  const auto division = form.is_let(statement) || depth < form.shared_depth(position)
                            ? std::nullopt
                            : Division::of(form, *own, divisor, may_overrun);
  if (!division) return false;
  const Expr test = division->replace_in(statement.loops);
  statement.transform(*division);
  statement.condition = both(statement.condition, test);
  statement.outer += depth < statement.outer ? 1 : 0;
  ++statement.pure;
  return true;
}

bool is_smaller(const Polynomial& a, const Polynomial& b) {
  const auto& [left, m] = *a.terms().rbegin();
  const auto& [right, n] = *b.terms().rbegin();
  return left.size() != right.size() ? left.size() < right.size() : m < n;
}

// The same for a loop of the text that holds several statements, and perhaps arrays that are local to it.
bool divide_shared_loop(Form& form, size_t position, size_t depth, const Polynomial& divisor) {
  const std::span<Statement> body = form.body_of_loop(position, depth);
  const Range loop = body[0].loops[depth];
  const auto is_full = [](const Statement& each) { return each.loops.size() >= kMostLoopsOfAStatement; };
  const auto division = Division::of(form, loop, divisor, false);
  if (!division || std::ranges::any_of(body, is_full) || sizes_an_array(form, loop.var)) return false;
  const auto is_local = [&](const std::string& name) {
    return std::ranges::count(form.buffer(name).leading, loop.var) > 0;
  };
  for (Statement& statement : body) {
    rewrite(statement, [&](const Expr& e) {
      return e.is(Op::Load) && is_local(e->name) ? load(e->name, e.scalar(), division->local_cell(indices_of(e), depth))
                                                 : e;
    });
    if (is_local(statement.buffer)) statement.indices = division->local_cell(statement.indices, depth);
    // The proof could not tell from the two loops that the one is not empty.
    statement.condition = substitute(statement.condition, lt(loop.lo, loop.hi), boolean(true));
    division->replace_in(statement.loops);
    statement.transform(*division);
    statement.used_where = (*division)(statement.used_where);
    ++statement.outer;
    ++statement.pure;
  }
  for (auto& [name, array] : form.algorithm.buffers) {
    if (!is_local(name)) continue;
    array.leading = division->local_cell(array.leading, depth);
    std::erase(array.defined_where, lt(loop.lo, loop.hi));
    std::ranges::transform(array.defined_where, array.defined_where.begin(), *division);
  }
  return true;
}

// The counters that `statement` divides, each with its divisor, smallest first.
std::vector<std::pair<Expr, Polynomial>> divisions_in(Statement statement) {
  std::vector<std::pair<Expr, Polynomial>> divisions;
  const Exprs own = variables_of(statement.loops);
  const auto is_counter = [](const Expr& e) { return e.is(Op::Var) && e.scalar() == Scalar::Index && !is_steady(e); };
  const auto note = [&](const Expr& e) {
    if ((!e.is(Op::Div) && !e.is(Op::Mod)) || is_float(e.scalar()) || !is_steady(e[1]) ||
        Polynomial(e[1]).terms().empty())
      return;
    const Expr dividend = e[0].is(Op::Cast) ? e[0][0] : e[0];
    if (is_counter(dividend)) divisions.emplace_back(dividend, Polynomial(e[1]));
    if (!dividend.is(Op::Sum) || e[1].integer().value_or(kUnbounded) > kMostPhases ||
        !std::ranges::all_of(dividend->args, is_counter))
      return;
    if (dividend->args.size() == 1 && std::abs(dividend->numbers[0]) > 1)
      divisions.emplace_back(dividend[0], Polynomial(e[1]));
    if (!e.is(Op::Mod)) return;
    // In `(t - k) % 3 == 0`, each phase of t has steps k of its own.
    const auto is_step = [&](const Expr& var) { return std::ranges::count(own, var) == 0; };
    for (const Expr& var : std::ranges::any_of(dividend->args, is_step) ? dividend->args : Exprs())
      divisions.emplace_back(var, Polynomial(e[1]));
  };
  statement.transform([&](const Expr& whole) {
    visit(whole, [&](const Expr& e) { return note(e), contains(e, Op::Div) || contains(e, Op::Mod); });
    return whole;
  });
  std::ranges::stable_sort(divisions, is_smaller, &std::pair<Expr, Polynomial>::second);
  return divisions;
}

// Outside a long loop, a quotient by a small constant is worked out once for a row. But the rows of one phase of a
// reduction share their weights, which a register tile needs to know.
bool is_divided_rarely(std::span<const Statement> body, size_t depth, const Polynomial& divisor) {
  const auto is_long = [](const Range& loop) {
    return loop.lo && constant_difference(loop.hi, loop.lo).value_or(kUnbounded) >= kLongRow;
  };
  const auto has_phases = [&](const Statement& each) {
    return contains(each.value, Op::Reduce) && divisor.index().integer() <= kMostPhases &&
           mentions(each.value, each.loops[depth].var % divisor.index());
  };
  return divisor.index().is(Op::Const) && (depth >= body[0].loops.size() || std::ranges::none_of(body, has_phases)) &&
         std::ranges::any_of(body, [&](const Statement& each) {
           return depth < each.loops.size() && std::ranges::any_of(std::span(each.loops).subspan(depth + 1), is_long);
         });
}

bool split_one_loop(Form& form, size_t position, bool is_shared) {
  return std::ranges::any_of(divisions_in(form.statements()[position]), [&](const auto& division) {
    const auto& [counter, divisor] = division;
    const Statement& statement = form.statements()[position];
    const size_t depth = std::ranges::find(statement.loops, counter, &Range::var) - statement.loops.begin();
    if (!is_shared)
      return !is_divided_rarely({&statement, 1}, depth, divisor) && divide_loop(form, position, counter, divisor, true);
    return depth < form.shared_depth(position) &&
           !is_divided_rarely(form.body_of_loop(position, depth), depth, divisor) &&
           divide_shared_loop(form, position, depth, divisor);
  });
}

// Finds the dimensions that one flat dimension of an array stands for.
class Delinearizer {
 public:
  Delinearizer(Form& form, const std::string& array, size_t dimension) : form_(form), name_(array), d_(dimension) {}

  bool run() {
    if (!gather_accesses()) return false;
    Polynomial below({}, 1);
    Polynomial count = extent();
    for (const Polynomial& stride : strides()) {
      const auto width = stride.exactly_over(below);
      const auto rest = width ? count.exactly_over(*width) : std::nullopt;
      if (!rest || width->index() == 1 || rest->index() == 1 || !take_digit(*width)) continue;
      extents_.insert(extents_.begin(), width->index());
      below = stride;
      count = *rest;
    }
    if (extents_.empty() || !is_steady(count.index())) return false;
    extents_.insert(extents_.begin(), count.index());
    for (Access& access : accesses_) {
      access.digits.insert(access.digits.begin(), access.rest.index());
      if (!is_inside(access, access.digits[0], extents_[0])) return false;
    }
    return commit();
  }

  // A loop that runs over several rows at once, and the length of those.
  struct Obstacle {
    size_t position;
    Expr var;
    Polynomial width;
  };
  std::optional<Obstacle> obstacle;

 private:
  struct Access {
    size_t position;
    Expr load;
    Expr domain;
    Polynomial rest;
    Exprs digits;
  };

  [[nodiscard]] Polynomial extent() const {
    return Polynomial(form_.buffer(name_).extents[d_ - form_.buffer(name_).leading.size()]);
  }

  bool gather_accesses() {
    for (const size_t position : form_.users(name_)) {
      const Statement& user = form_.statements()[position];
      for (const StatementRead& read : accesses_in(user)) {
        if (read.load->name != name_) continue;
        if (contains(read.load[d_], Op::Load)) return false;
        accesses_.push_back({position, read.load, exact_part(form_.domain(user, read)), Polynomial(read.load[d_])});
      }
    }
    return true;
  }

  // What multiplies each counter, smallest first.
  [[nodiscard]] std::vector<Polynomial> strides() const {
    std::vector<Polynomial> all;
    for (const Access& access : accesses_) {
      std::map<Exprs, Polynomial, Polynomial::Order> by_counter;
      for (const auto& [factors, number] : access.rest.terms()) {
        Exprs counters;
        Exprs sizes;
        for (const Expr& factor : factors) (is_steady(factor) ? sizes : counters).push_back(factor);
        if (!counters.empty()) by_counter[counters] = by_counter[counters] + Polynomial(sizes, number);
      }
      for (const auto& [counter, stride] : by_counter) {
        const Polynomial positive = stride * Polynomial({}, stride.terms().rbegin()->second < 0 ? -1 : 1);
        // A loop may take every other row.
        const auto half = extent().exactly_over(positive) ? std::nullopt : positive.exactly_over(Polynomial({}, 2));
        for (const Polynomial& each :
             {positive, half.value_or(positive), Polynomial(positive.terms().rbegin()->first, 1)}) {
          if (std::ranges::count(all, each) == 0) all.push_back(each);
        }
      }
    }
    std::ranges::stable_sort(all, is_smaller);
    return all;
  }

  [[nodiscard]] bool is_inside(const Access& access, const Expr& digit, const Expr& extent) const {
    return is_exact(digit) && form_.implies(access.domain, within(digit, 0, extent));
  }

  bool take_digit(const Polynomial& width) {
    std::vector<Access> taken = accesses_;
    for (Access& access : taken) {
      const auto [high, low] = access.rest.divided_by(width);
      const auto fits = [&](int64_t carry) {
        const Expr digit = (low + width * Polynomial({}, carry)).index();
        if (!is_inside(access, digit, width.index())) return false;
        access.rest = high - Polynomial({}, carry);
        access.digits.insert(access.digits.begin(), digit);
        return true;
      };
      if (fits(0) || fits(1) || fits(-1)) continue;
      if (!obstacle && low.index().is(Op::Var)) obstacle = Obstacle{access.position, low.index(), width};
      return false;
    }
    accesses_ = std::move(taken);
    return true;
  }

  bool commit() {
    Buffer& array = form_.buffer(name_);
    if (array.rank() + extents_.size() > kMostLoopsOfAStatement) return false;
    // One read may stand under several tests, and must get the same digits under all.
    std::map<size_t, ExprMap<Expr>> changes;
    for (const Access& access : accesses_) {
      Exprs cell = indices_of(access.load);
      cell.insert(cell.erase(cell.begin() + static_cast<ptrdiff_t>(d_)), access.digits.begin(), access.digits.end());
      const Expr split = load(name_, array.scalar, cell);
      if (std::ranges::any_of(cell, [&](const Expr& index) { return reads(index, name_); }) ||
          changes[access.position].try_emplace(access.load, split).first->second != split)
        return false;
    }
    for (const auto& [position, loads] : changes) {
      Statement& user = form_.statements()[position];
      const Expr target = user.target();
      user.transform([&](const Expr& e) { return substitute(e, loads); });
      if (user.buffer == name_) user.indices = indices_of(loads.at(target));
    }
    const size_t own = d_ - array.leading.size();
    if (array.is_argument() && array.declared.empty()) {
      for (const Expr& extent : array.extents) array.declared.push_back({extent, 1});
    }
    for (size_t before = 0; Buffer::Declared& dimension : array.declared) {
      if (std::exchange(before, before + dimension.parts) <= own && own < before)
        dimension.parts += extents_.size() - 1;
    }
    array.extents.insert(array.extents.erase(array.extents.begin() + static_cast<ptrdiff_t>(own)), extents_.begin(),
                         extents_.end());
    array.dimensions.resize(array.extents.size());
    for (size_t d = 0; d < array.dimensions.size(); ++d) array.dimensions[d] = "d" + std::to_string(d);
    return true;
  }

  Form& form_;
  std::string name_;
  size_t d_;
  std::vector<Access> accesses_;
  Exprs extents_;
};

// A loop that is in the way is split, if that lets the array be.
bool delinearize(Form& form, const std::string& array, size_t dimension, int splits_left) {
  Delinearizer attempt(form, array, dimension);
  if (attempt.run()) return true;
  if (!attempt.obstacle || splits_left == 0) return false;
  Form split = form;
  if (!divide_loop(split, attempt.obstacle->position, attempt.obstacle->var, attempt.obstacle->width, false) ||
      !delinearize(split, array, dimension, splits_left - 1))
    return false;
  form = std::move(split);
  return true;
}

// Where the row starts that `loop` runs along, as `r * C` does for `r * C + 1..r * C + C`, and the loop from there.
std::optional<std::pair<Polynomial, Range>> rebased(const Range& loop) {
  if (!loop.lo || contains(inside({&loop, 1}), Op::Load) || contains(inside({&loop, 1}), Op::Checked))
    return std::nullopt;
  // The front end guards a length that is not affine against wrapping.
  const Expr guard = loop.lo.is(Op::Opaque) && loop.hi.is(Op::Opaque) ? loop.hi[0] : loop.hi;
  const bool is_guarded = guard != loop.hi && guard.is(Op::Select) && guard[0].is(Op::Lt) &&
                          guard[0][0] == loop.lo[0] && guard[2] == loop.lo[0];
  const Polynomial lo(loop.lo);
  const Polynomial hi(is_guarded ? guard[0][1] : loop.hi);
  Polynomial start;
  for (const auto& [factors, number] : lo.terms()) {
    const bool steps_rows = !std::ranges::all_of(factors, is_steady) && (factors.size() > 1 || number > 1);
    if (steps_rows && hi.terms().contains(factors) && hi.terms().at(factors) == number)
      start = start + Polynomial(factors, number);
  }
  const Range rest{loop.var, (lo - start).index(), (hi - start).index(), loop.reversed};
  if (start.terms().empty() || lo.may_wrap() || hi.may_wrap() || !is_exact(inside({&rest, 1}))) return std::nullopt;
  return std::pair(start, rest);
}

// Only a test can have proved such an index, and the proof cannot follow that through a product.
bool is_unchecked_index(const Form& form, const Expr& var) {
  return std::ranges::any_of(form.statements(), [&](const Statement& statement) {
    return std::ranges::any_of(accesses_in(statement), [&](const Read& access) {
      const Exprs cell = indices_of(access.load);
      return std::ranges::any_of(std::span(cell).subspan(form.buffer(access.load->name).leading.size()),
                                 [&](const Expr& index) { return is_affine(index) && mentions(index, var); });
    });
  });
}

// Whether the index multiplies a counter.
bool has_stride(const Expr& index) {
  const Polynomial sum(index);
  return !contains(index, Op::Load) && std::ranges::any_of(sum.terms(), [](const auto& term) {
    return !std::ranges::all_of(term.first, is_steady) && (term.first.size() > 1 || std::abs(term.second) > 1);
  });
}

}  // namespace

bool rebase_loops(Form& form) {
  ExprMap<Expr> counters;
  for (Statement& statement : form.statements()) {
    for (Range& loop : statement.loops) {
      const auto row = rebased(loop);
      if (!row || sizes_an_array(form, loop.var)) continue;
      const Polynomial counter = row->first + Polynomial(loop.var);
      // A loop further in may start from this one's counter, and waits for the next round.
      if (std::ranges::any_of(counters, [&](const auto& entry) { return mentions(loop.lo, entry.first); })) continue;
      if (!is_affine(counter.index()) && is_unchecked_index(form, loop.var)) continue;
      counters[loop.var] = is_affine(counter.index()) ? counter.index() : opaque(counter.wide(), {}, {});
      loop = row->second;
    }
  }
  if (!counters.empty()) form.recount(counters);
  return !counters.empty();
}

bool split_divided_loops(Form& form) {
  bool changed = false;
  for (size_t position = 0; position < form.statements().size(); ++position)
    changed = split_one_loop(form, position, false) || changed;
  return changed;
}

void split_shared_loops(Form& form) {
  for (size_t position = 0; position < form.statements().size(); ++position) {
    while (position < form.statements().size() && split_one_loop(form, position, true)) simplify_indices(form);
  }
}

bool delinearize_arrays(Form& form) {
  // The last dimension first, so that the others keep their numbers.
  std::set<std::pair<std::string, size_t>, std::greater<>> flat;
  bool needs_boxes = false;
  for (const Statement& statement : form.statements()) {
    for (const Read& access : accesses_in(statement)) {
      const Buffer& array = form.buffer(access.load->name);
      for (size_t d = array.leading.size(); d < array.rank() && array.kind != BufferKind::Let; ++d) {
        if (access.load[d].is(Op::Var) || !has_stride(access.load[d])) continue;
        flat.emplace(array.name, d);
        needs_boxes = needs_boxes || (form.is_let(statement) && !form.temporaries.contains(statement.buffer));
      }
    }
  }
  constexpr int kMostSplits = 8;
  Form tried = needs_boxes ? form : Form({}, *form.solver);
  if (needs_boxes) bound_lets(tried);
  bool changed = false;
  for (const auto& [array, dimension] : flat)
    changed = delinearize(needs_boxes ? tried : form, array, dimension, kMostSplits) || changed;
  if (changed && needs_boxes) form = std::move(tried);
  if (changed) form.tidy();
  return changed;
}

}  // namespace plait::normal
