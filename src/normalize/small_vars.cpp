// A sorting network or a small matrix in a var is straight-line code once its loops are written out.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr int64_t kMostScalars = 32;
constexpr size_t kMostWrittenOutStatements = 600;

Exprs own_indices(const Expr& access, const Buffer& var) {
  return {access->args.begin() + std::ssize(var.leading), access->args.end() - 1};
}

// Whether its elements meet each other in a loop, or are used one by one. Other vars are better off as arrays.
bool is_used_by_element(const Form& form, const Buffer& var) {
  const Statement* last = nullptr;
  for (const size_t position : form.users(var.name)) {
    const Statement& writer = form.statements()[position];
    const auto is_fixed = [](const Expr& index) { return index.is(Op::Const); };
    const auto picks = [&](const Read& read) {
      return read.load->name == var.name && !var.leading.empty() &&
             std::ranges::all_of(own_indices(read.load, var), is_fixed);
    };
    if (std::ranges::any_of(reads_in(writer), picks)) return true;
    if (writer.buffer != var.name) continue;
    const Exprs cell = own_indices(writer.target(), var);
    const auto is_other = [&](const Read& read) {
      return read.load->name == var.name && own_indices(read.load, var) != cell;
    };
    if (std::ranges::any_of(cell, is_fixed) || std::ranges::any_of(reads_in(writer), is_other) ||
        (last != nullptr && loops_in_common(*last, writer) > var.leading.size() && last->indices != writer.indices &&
         mentions_any(writer.target(), {writer.loops[loops_in_common(*last, writer) - 1].var})))
      return true;
    last = &writer;
  }
  return false;
}

class Unroller {
 public:
  Unroller(Form& form, const Buffer& var) : form_(form), var_(var) {}

  // Whether all of the var's indices have become constants.
  bool run() {
    for (size_t position = 0; position < form_.statements().size();) {
      if (form_.statements().size() > kMostWrittenOutStatements) return false;
      Statement& statement = form_.statements()[position];
      const Exprs needed = counters_in_indices(statement);
      const auto is_needed = [&](const Range& loop) { return std::ranges::count(needed, loop.var) > 0; };
      const auto loop = std::ranges::find_if(statement.loops, is_needed);
      if (loop != statement.loops.end()) {
        if (!unroll(position, loop - statement.loops.begin())) return false;
        continue;
      }
      rewrite(statement, [&](const Expr& e) { return e.is(Op::Reduce) && reads(e, var_.name) ? written_out(e) : e; });
      const auto is_open = [&](const Read& access) {
        return access.load->name == var_.name &&
               !std::ranges::all_of(own_indices(access.load, var_), [](const Expr& e) { return e.is(Op::Const); });
      };
      if (std::ranges::any_of(accesses_in(statement), is_open)) return false;
      ++position;
    }
    return true;
  }

 private:
  // Those that its indices hold, and those that bound them in turn.
  [[nodiscard]] Exprs counters_in_indices(const Statement& statement) const {
    Exprs counters;
    for (const Read& access : accesses_in(statement)) {
      if (access.load->name != var_.name) continue;
      std::vector<Range> loops = statement.loops;
      loops.insert(loops.end(), access.folds.begin(), access.folds.end());
      Exprs parts = own_indices(access.load, var_);
      for (const Range& loop : std::views::reverse(loops)) {
        if (std::ranges::none_of(parts, [&](const Expr& part) { return part && mentions(part, loop.var); })) continue;
        counters.push_back(loop.var);
        parts.insert(parts.end(), {loop.lo, loop.hi});
      }
    }
    return counters;
  }

  static std::optional<std::vector<int64_t>> values_of(const Range& loop) {
    if (!loop.lo || !loop.lo.is(Op::Const) || !loop.hi.is(Op::Const) || loop.hi->value - loop.lo->value > kMostScalars)
      return std::nullopt;
    std::vector<int64_t> values;
    for (int64_t value = loop.lo->value; value < loop.hi->value; ++value) values.push_back(value);
    if (loop.reversed) std::ranges::reverse(values);
    return values;
  }

  Expr written_out(const Expr& fold) {
    const auto values = values_of({fold[0], fold[1], fold[2], fold->value != 0});
    if (!values) return fold;
    Expr total = fold[4];
    for (const int64_t value : *values) {
      total = rewrite(substitute(fold[5], {{fold[0], value}, {fold[3], total}}),
                      [&](const Expr& e) { return e.is(Op::Reduce) && reads(e, var_.name) ? written_out(e) : e; });
    }
    return total;
  }

  // Leaves `position` at the first of the copies.
  bool unroll(size_t& position, size_t depth) {
    Statements& all = form_.statements();
    const Range loop = all[position].loops[depth];
    const auto values = values_of(loop);
    if (!values || depth < var_.leading.size()) return false;
    size_t end = position + 1;
    while (position > 0 && loops_in_common(all[position - 1], all[position]) > depth) --position;
    while (end < all.size() && loops_in_common(all[position], all[end]) > depth) ++end;
    Statements copies;
    for (const int64_t value : *values) copy(std::span(all).first(end).subspan(position), depth, value, copies);
    const auto place =
        all.erase(all.begin() + static_cast<ptrdiff_t>(position), all.begin() + static_cast<ptrdiff_t>(end));
    all.insert(place, copies.begin(), copies.end());
    return true;
  }

  void copy(std::span<const Statement> body, size_t depth, int64_t value, Statements& copies) {
    const Expr counter = body[0].loops[depth].var;
    ExprMap<Expr> values = {{counter, value}};
    for (const Statement& statement : body) {
      for (const Range& inner : std::span(statement.loops).subspan(depth + 1)) {
        if (!values.contains(inner.var)) values[inner.var] = form_.new_loop(inner.var);
      }
    }
    // What is declared inside the loop is new in each copy.
    std::map<std::string, std::string> locals;
    for (const Statement& statement : body) {
      Buffer local = form_.buffer(statement.buffer);
      if (std::ranges::count(local.leading, counter) == 0 || locals.contains(local.name)) continue;
      local.name = locals[statement.buffer] = form_.unique(local.name);
      std::erase(local.leading, counter);
      for (Exprs* list : {&local.leading, &local.extents}) *list = substitute(*list, values);
      form_.algorithm.buffers[local.name] = local;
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
      form_.substitute(statement, values);
      rewrite(statement, [&](const Expr& e) {
        const bool is_local = e.is(Op::Load) && locals.contains(e->name);
        return is_local ? load(locals.at(e->name), e.scalar(), without_counter(indices_of(e))) : e;
      });
      if (!is_false(statement.condition) || form_.is_let(statement)) copies.push_back(std::move(statement));
    }
  }

  Form& form_;
  const Buffer& var_;
};

void split_into_scalars(Form& form, const Buffer& var) {
  std::map<std::vector<int64_t>, std::string> scalars;
  const auto scalar_for = [&](const Expr& access) {
    std::vector<int64_t> cell;
    for (const Expr& index : own_indices(access, var)) cell.push_back(index->value);
    const auto [entry, is_new] = scalars.try_emplace(cell);
    if (is_new) {
      entry->second = form.unique(plain_name(var.name) + fmt::format("_{}", fmt::join(cell, "_")));
      form.algorithm.buffers[entry->second] = {
          .name = entry->second, .scalar = var.scalar, .kind = var.kind, .leading = var.leading, .where = var.where};
    }
    return load(entry->second, var.scalar, {access->args.begin(), access->args.begin() + std::ssize(var.leading)});
  };
  for (Statement& statement : form.statements()) {
    rewrite(statement, [&](const Expr& e) { return e.is(Op::Load) && e->name == var.name ? scalar_for(e) : e; });
    if (statement.buffer != var.name) continue;
    const Expr target = scalar_for(statement.target());
    statement.buffer = target->name;
    statement.indices = indices_of(target);
  }
}

}  // namespace

void scalarize_small_vars(Form& form) {
  std::set<std::string> tried;
  for (auto entry = form.algorithm.buffers.begin(); entry != form.algorithm.buffers.end();) {
    const Buffer var = entry++->second;
    double elements = 1;
    for (const Expr& extent : var.extents) elements *= static_cast<double>(extent.integer().value_or(kUnbounded));
    if (var.kind != BufferKind::Var || var.extents.empty() || elements > kMostScalars ||
        !tried.insert(var.name).second || !is_used_by_element(form, var))
      continue;
    Form unrolled = form;
    if (!Unroller(unrolled, var).run()) continue;
    split_into_scalars(unrolled, var);
    unrolled.tidy();
    form = std::move(unrolled);
    entry = form.algorithm.buffers.begin();
  }
}

}  // namespace plait::normal
