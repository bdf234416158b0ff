// What the habits of Fortran leave behind: counters that start at one, loops that run down the columns, and temporaries
// whose dimensions are in the order of those loops.
#include <algorithm>
#include <numeric>

#include "ir/index.h"
#include "normalize/polynomial.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr int64_t kMostChannels = 4;

// The counters that stand in indices with one taken away, perhaps before a product, and never as they are.
ExprSet counters_from_one(const Form& form) {
  ExprSet shifted;
  ExprSet plain;
  for (const Statement& statement : form.statements()) {
    for (const Read& access : accesses_in(statement)) {
      std::vector<Range> loops = statement.loops;
      loops.insert(loops.end(), access.folds.begin(), access.folds.end());
      const Exprs cell = indices_of(access.load);
      for (const Expr& index : std::span(cell).subspan(form.buffer(access.load->name).leading.size())) {
        if (index.is(Op::Var)) plain.insert(index);
        const Polynomial sum(index);
        const bool subtracts = std::ranges::any_of(sum.terms(), [](const auto& term) { return term.second < 0; });
        for (const Range& loop : loops) {
          if (index + 1 == loop.var || (loop.lo == 1 && subtracts && mentions(index, loop.var)))
            shifted.insert(loop.var);
        }
      }
    }
  }
  std::erase_if(shifted, [&](const Expr& var) { return plain.contains(var); });
  return shifted;
}

// How many dimensions from the last the arguments have `var`, at the least. A few temporaries may lie on the way.
std::optional<size_t> depth_in_reads(const Form& form, const Statement& let, const Expr& var, int temporaries = 2) {
  std::optional<size_t> least;
  for (const Read& read : reads_in(let.value)) {
    const Exprs cell = indices_of(read.load);
    const auto last = std::find_if(cell.rbegin(), cell.rend(), [&](const Expr& index) { return mentions(index, var); });
    if (last == cell.rend()) continue;
    std::optional<size_t> depth = last - cell.rbegin();
    if (form.temporaries.contains(read.load->name)) {
      const Statement& source = form.statements()[form.users(read.load->name)[0]];
      depth = temporaries > 0 && form.is_let(source)
                  ? depth_in_reads(form, source, source.indices[cell.size() - 1 - *depth], temporaries - 1)
                  : std::nullopt;
    }
    if (depth) least = std::min(least.value_or(*depth), *depth);
  }
  return least;
}

// Two neighbouring dimensions trade places if the reader has them the other way round, and no array that is read
// objects.
std::vector<size_t> natural_order(const Form& form, const Statement& let, const Statement& reader) {
  const std::vector<StatementRead> reads = reads_in(reader);
  const auto read = std::ranges::find(reads, let.buffer, [](const Read& each) { return each.load->name; });
  std::vector<Range> loops = reader.loops;
  loops.insert(loops.end(), read->folds.begin(), read->folds.end());
  const auto place = [&](size_t d) {
    return std::ranges::find_if(loops, [&](const Range& loop) { return mentions(read->load[d], loop.var); });
  };
  std::vector<size_t> order(let.loops.size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t next = let.outer + 1; next < order.size(); ++next) {
    for (size_t i = next; i > let.outer && place(order[i]) < place(order[i - 1]) && place(order[i - 1]) != loops.end();
         --i) {
      const auto outer = depth_in_reads(form, let, let.loops[order[i - 1]].var);
      const auto inner = depth_in_reads(form, let, let.loops[order[i]].var);
      // Channels stay inside, where they are written out.
      const Range& loop = *place(order[i]);
      const bool is_channel = loop.lo && constant_difference(loop.hi, loop.lo).value_or(kUnbounded) <= kMostChannels;
      if (is_channel || (outer && inner && *outer > *inner)) break;
      std::swap(order[i - 1], order[i]);
    }
  }
  return order;
}

template <typename T>
std::vector<T> permuted(const std::vector<T>& all, std::span<const size_t> order, size_t missing = 0) {
  std::vector<T> result;
  for (const size_t d : order.subspan(missing)) result.push_back(all[d - missing]);
  return result;
}

// Whether each iteration of the loop over `var` has elements of its own in all that `body` writes.
bool is_independent(const Form& form, std::span<const Statement> body, const Exprs& accesses, const Expr& var) {
  return std::ranges::all_of(body, [&](const Statement& writer) {
    if (std::ranges::count(form.buffer(writer.buffer).leading, var) > 0) return true;
    const size_t d = std::ranges::find(writer.indices, var) - writer.indices.begin();
    return d < writer.indices.size() &&
           std::ranges::all_of(
               accesses, [&](const Expr& access) { return access->name != writer.buffer || access[d] == var; });
  });
}

// `body` is all that the loop at `depth` holds, and the next loop holds all of it too.
void swap_if_across(Form& form, std::span<Statement> body, size_t depth) {
  const Range outer = body[0].loops[depth];
  const Range inner = body[0].loops[depth + 1];
  Exprs accesses;
  int votes = 0;
  for (const Statement& statement : body) {
    const Buffer& array = form.buffer(statement.buffer);
    const bool is_local = std::ranges::count(array.leading, outer.var) > 0;
    // What is local must be so to both loops, and must not have left them.
    if (is_local ? array.leading.size() <= depth + 1 || array.leading[depth + 1] != inner.var ||
                       &form.statements()[form.users(array.name).back()] >= std::to_address(body.end()) ||
                       &form.statements()[form.users(array.name).front()] < body.data()
                 : array.leading.size() > depth)
      return;
    for (const Read& access : accesses_in(statement)) {
      const Exprs cell = indices_of(accesses.emplace_back(access.load));
      if (form.buffer(access.load->name).leading.size() <= depth && mentions(access.load, outer.var) &&
          mentions(access.load, inner.var))
        votes += (mentions(cell.back(), outer.var) ? 1 : 0) - (mentions(cell.back(), inner.var) ? 1 : 0);
    }
  }
  const bool scatters = body.size() == 1 && !std::ranges::all_of(body[0].indices, is_exact);
  if (votes <= 0 || !is_steady(outer.lo) || !is_steady(outer.hi) || !is_steady(inner.lo) || !is_steady(inner.hi) ||
      !is_independent(form, body, accesses, outer.var) ||
      !(scatters || is_independent(form, body, accesses, inner.var)))
    return;
  std::set<std::string> locals;
  for (const Statement& statement : body) {
    if (form.buffer(statement.buffer).leading.size() > depth) locals.insert(statement.buffer);
  }
  for (Statement& statement : body) {
    std::swap(statement.loops[depth], statement.loops[depth + 1]);
    if (locals.contains(statement.buffer)) std::swap(statement.indices[depth], statement.indices[depth + 1]);
    rewrite(statement, [&](const Expr& e) {
      if (!e.is(Op::Load) || !locals.contains(e->name)) return e;
      Exprs cell = indices_of(e);
      std::swap(cell[depth], cell[depth + 1]);
      return load(e->name, e.scalar(), cell);
    });
  }
  for (const std::string& name : locals)
    std::swap(form.buffer(name).leading[depth], form.buffer(name).leading[depth + 1]);
}

}  // namespace

void order_loops(Form& form) {
  Statements& all = form.statements();
  for (size_t depth = 0; std::ranges::any_of(all, [&](const Statement& each) { return each.outer > depth + 1; });
       ++depth) {
    for (size_t first = 0, last = 0; first < all.size(); first = last) {
      for (last = first + 1; last < all.size() && loops_in_common(all[first], all[last]) > depth;) ++last;
      const auto body = std::span(all).first(last).subspan(first);
      const auto is_inside = [&](const Statement& each) {
        return each.outer > depth + 1 && loops_in_common(each, body[0]) > depth + 1;
      };
      if (std::ranges::all_of(body, is_inside)) swap_if_across(form, body, depth);
    }
  }
}

void count_from_zero(Form& form) {
  const ExprSet counters = counters_from_one(form);
  if (counters.empty()) return;
  ExprMap<Expr> old;
  for (Statement& statement : form.statements()) {
    for (const Range& loop : statement.loops) {
      if (counters.contains(loop.var)) old[loop.var] = loop.var + 1;
    }
    rewrite(statement, [&](const Expr& e) {
      if (!e.is(Op::Reduce) || !counters.contains(e[0])) return e;
      return rebuild(e, {e[0], e[1] - 1, e[2] - 1, e[3], e[4], substitute(e[5], e[0], e[0] + 1)});
    });
  }
  form.recount(old);
  for (Statement& statement : form.statements()) {
    for (Range& loop : statement.loops) {
      if (counters.contains(loop.var)) loop = {loop.var, loop.lo - 1, loop.hi - 1, loop.reversed};
    }
  }
}

void order_dimensions(Form& form) {
  for (size_t position = form.statements().size(); position-- > 0;) {
    Statement& let = form.statements()[position];
    if (!form.is_let(let) || let.loops.size() < let.outer + 2 || !form.temporaries.contains(let.buffer)) continue;
    const std::vector<size_t> users = form.users(let.buffer);
    const std::vector<size_t> order = natural_order(form, let, form.statements()[users.back()]);
    if (std::ranges::is_sorted(order)) continue;
    let.loops = permuted(let.loops, order);
    let.indices = permuted(let.indices, order);
    Buffer& buffer = form.buffer(let.buffer);
    buffer.dimensions = permuted(buffer.dimensions, order, let.outer);
    for (const size_t reader : std::span(users).subspan(1)) {
      rewrite(form.statements()[reader], [&](const Expr& e) {
        return e.is(Op::Load) && e->name == buffer.name ? load(e->name, e.scalar(), permuted(indices_of(e), order)) : e;
      });
    }
  }
}

}  // namespace plait::normal
