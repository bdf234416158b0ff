// Short loops, written out.
#include <algorithm>
#include <array>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr int64_t kMostCopies = 32;
constexpr int64_t kMostCopiedStatements = 64;
constexpr size_t kMostStepsOfAShortSearch = 4;

std::optional<std::vector<int64_t>> values_of(const Range& loop) {
  if (!loop.lo || !loop.lo.is(Op::Const) || !loop.hi.is(Op::Const) || loop.hi->value - loop.lo->value > kMostCopies)
    return std::nullopt;
  std::vector<int64_t> values;
  for (int64_t value = loop.lo->value; value < loop.hi->value; ++value) values.push_back(value);
  if (loop.reversed) std::ranges::reverse(values);
  return values;
}

void copy_iteration(Form& form, std::span<const Statement> body, size_t depth, int64_t value, Statements& copies) {
  const Expr counter = body[0].loops[depth].var;
  ExprMap<Expr> values = {{counter, value}};
  for (const Statement& statement : body) {
    // A statement's own loops are never shared.
    for (const Range& inner : std::span(statement.loops).subspan(std::min(depth, statement.outer))) {
      if (!values.contains(inner.var)) values[inner.var] = form.new_loop(inner.var);
    }
  }
  // What is declared inside the loop is new in each copy.
  std::map<std::string, std::string> locals;
  for (const Statement& statement : body) {
    Buffer local = form.buffer(statement.buffer);
    if (std::ranges::count(local.leading, counter) == 0 || locals.contains(local.name)) continue;
    local.name = locals[statement.buffer] = form.unique(local.name);
    std::erase(local.leading, counter);
    for (Exprs* list : {&local.leading, &local.extents}) *list = substitute(*list, values);
    form.algorithm.buffers[local.name] = local;
    if (local.kind == BufferKind::Let) form.temporaries[local.name] = local.name;
  }
  const auto without_counter = [&](Exprs cell) {
    cell.erase(cell.begin() + static_cast<ptrdiff_t>(depth));
    return cell;
  };
  for (Statement statement : body) {
    statement.loops.erase(statement.loops.begin() + static_cast<ptrdiff_t>(depth));
    statement.outer -= depth < statement.outer ? 1 : 0;
    --statement.pure;
    if (locals.contains(statement.buffer)) {
      statement.buffer = locals.at(statement.buffer);
      statement.indices = without_counter(statement.indices);
    }
    form.substitute(statement, values);
    rewrite(statement, [&](const Expr& e) {
      const bool is_local = e.is(Op::Load) && locals.contains(e->name);
      return is_local ? load(locals.at(e->name), e.scalar(), without_counter(indices_of(e))) : e;
    });
    if (!is_false(statement.condition) || form.is_let(statement)) copies.push_back(std::move(statement));
  }
}

bool is_table_entry(const Form& form, const Expr& e) {
  return e.is(Op::Load) && form.buffer(e->name).kind == BufferKind::Table && is_integer(e.scalar());
}

// Whether an index in `whole` holds an entry of a table that `counter` alone chooses.
bool has_offsets_from_table(const Form& form, const Expr& whole, const Expr& counter) {
  bool found = false;
  const auto note = [&](const Expr& e) {
    const auto is_fixed = [&](const Expr& index) {
      return is_affine(index) && substitute(index, counter, 0).is(Op::Const);
    };
    found = found || (is_table_entry(form, e) && mentions(e, counter) && std::ranges::all_of(indices_of(e), is_fixed));
    return !e.is(Op::Load);
  };
  visit(whole, [&](const Expr& e) {
    if (e.is(Op::Opaque)) visit(e, note);
    return !found && contains(e, Op::Opaque);
  });
  return found;
}

Expr with_table_entries(const Form& form, const Expr& e) {
  if (!is_table_entry(form, e)) return e;
  const Buffer& table = form.buffer(e->name);
  int64_t place = 0;
  for (size_t d = 0; d < table.extents.size(); ++d) {
    const int64_t index = e[d].integer().value_or(-1);
    if (index < 0 || index >= table.extents[d]->value) return e;
    place = (place * table.extents[d]->value) + index;
  }
  return constant(e.scalar(), table.table[place]);
}

}  // namespace

bool write_out_loop(Form& form, size_t& position, size_t depth) {
  Statements& all = form.statements();
  const auto values = values_of(all[position].loops[depth]);
  if (!values) return false;
  const std::span<const Statement> body = form.body_of_loop(position, depth);
  position = body.data() - all.data();
  Statements copies;
  for (const int64_t value : *values) copy_iteration(form, body, depth, value, copies);
  const auto first = all.begin() + static_cast<ptrdiff_t>(position);
  all.insert(all.erase(first, first + std::ssize(body)), copies.begin(), copies.end());
  return true;
}

Expr with_reductions_written_out(const Expr& whole, const std::function<bool(const Expr&)>& is_chosen) {
  return rewrite(whole, [&](const Expr& e) {
    const auto values = e.is(Op::Reduce) && is_chosen(e) ? values_of({e[0], e[1], e[2], e->value != 0}) : std::nullopt;
    if (!values) return e;
    Expr total = e[4];
    for (const int64_t value : *values)
      total = with_reductions_written_out(substitute(e[5], {{e[0], value}, {e[3], total}}), is_chosen);
    return total;
  });
}

void write_out_short_searches(Form& form) {
  for (size_t position = 0; position < form.statements().size();) {
    const Statement& statement = form.statements()[position];
    const Buffer& var = form.buffer(statement.buffer);
    const size_t depth = statement.loops.size() - 1;
    const bool is_candidate = var.kind == BufferKind::Var && var.dimensions.empty() && !var.leading.empty() &&
                              var.leading.size() < statement.loops.size() && contains(statement.condition, Op::Load) &&
                              !reads(statement.value, var.name);
    const auto values = is_candidate ? values_of(statement.loops.back()) : std::nullopt;
    const auto body = values ? form.body_of_loop(position, depth) : std::span<Statement>();
    const auto is_deeper = [&](const Statement& each) {
      return each.loops.size() > depth + 1 || contains(each.value, Op::Reduce);
    };
    if (values && values->size() <= kMostStepsOfAShortSearch && std::ranges::none_of(body, is_deeper) &&
        std::ssize(*values) * std::ssize(body) <= kMostCopiedStatements) {
      write_out_loop(form, position, depth);
    } else {
      ++position;
    }
  }
  form.tidy();
}

void write_out_offsets(Form& form) {
  const auto is_table = [](const auto& entry) { return entry.second.kind == BufferKind::Table; };
  if (std::ranges::none_of(form.algorithm.buffers, is_table)) return;
  for (size_t position = 0; position < form.statements().size();) {
    Statement& statement = form.statements()[position];
    const auto loop = std::ranges::find_if(statement.loops, [&](const Range& each) {
      return std::ranges::any_of(std::array{statement.condition, statement.target(), statement.value},
                                 [&](const Expr& e) { return has_offsets_from_table(form, e, each.var); });
    });
    const auto depth = static_cast<size_t>(loop - statement.loops.begin());
    const auto values = loop != statement.loops.end() && statement.loops.size() > 1 ? values_of(*loop) : std::nullopt;
    if (values && std::ssize(*values) * std::ssize(form.body_of_loop(position, depth)) <= kMostCopiedStatements) {
      write_out_loop(form, position, depth);
      continue;
    }
    statement.value = with_reductions_written_out(
        statement.value, [&](const Expr& e) { return has_offsets_from_table(form, e[5], e[0]); });
    ++position;
  }
  for (Statement& statement : form.statements())
    rewrite(statement, [&](const Expr& e) { return with_table_entries(form, e); });
  form.tidy();
}

}  // namespace plait::normal
