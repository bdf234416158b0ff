// A sorting network or a small matrix in a var is straight-line code once its loops are written out. So is one whose
// elements are whole planes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr int64_t kMostScalars = 32;
constexpr int64_t kMostPlanes = 16;
// Up to this many writes of planes become the versions of one array.
constexpr size_t kFewPlanes = 6;
constexpr size_t kMostWrittenOutStatements = 600;

// A var, and those of its own dimensions along which it is taken apart.
struct SmallVar : Buffer {
  std::set<size_t> small;

  // The entries of `all`, which has one for each own dimension, that are small or are not.
  template <typename T>
  [[nodiscard]] std::vector<T> part_of(std::span<const T> all, bool is_small) const {
    std::vector<T> part;
    for (size_t d = 0; d < all.size(); ++d) {
      if (small.contains(d) == is_small) part.push_back(all[d]);
    }
    return part;
  }
};

Exprs own_indices(const Expr& access, const SmallVar& var, bool is_small = true) {
  return var.part_of(std::span(access->args).subspan(var.leading.size(), var.extents.size()), is_small);
}

// Whether its elements meet each other in a loop, or are used one by one. Other vars are better off as arrays.
bool is_used_by_element(const Form& form, const SmallVar& var) {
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

// The short dimensions of a large var along which its planes meet each other, or are written one by one.
std::set<size_t> dimensions_of_planes(const Form& form, const Buffer& var) {
  const auto is_short = [&](size_t d) { return var.extents[d].integer().value_or(kUnbounded) <= kMostPlanes; };
  std::set<size_t> planes;
  std::vector<ExprSet> constants(var.extents.size());
  for (const size_t position : form.users(var.name)) {
    const Statement& writer = form.statements()[position];
    if (writer.buffer != var.name) continue;
    const auto cell = std::span(writer.indices).subspan(var.leading.size());
    for (size_t d = 0; d < cell.size(); ++d) {
      if (is_short(d) && cell[d].is(Op::Const) && constants[d].insert(cell[d]).second &&
          constants[d].size() > kFewPlanes)
        planes.insert(d);
    }
    for (const Read& read : reads_in(writer)) {
      std::set<size_t> others;
      for (size_t d = 0; read.load->name == var.name && d < cell.size(); ++d) {
        if (read.load[var.leading.size() + d] != cell[d]) others.insert(d);
      }
      if (std::ranges::all_of(others, is_short)) planes.merge(others);
    }
  }
  return planes;
}

class Unroller {
 public:
  Unroller(Form& form, const SmallVar& var) : form_(form), var_(var) {}

  // Whether all of the var's indices have become constants.
  bool run() {
    for (size_t position = 0; position < form_.statements().size();) {
      if (form_.statements().size() > kMostWrittenOutStatements) return false;
      Statement& statement = form_.statements()[position];
      Exprs needed = counters_in_indices(statement);
      for (size_t depth = var_.leading.size(); statement.buffer == var_.name && depth < statement.outer; ++depth) {
        if (has_phases(position, depth)) needed.push_back(statement.loops[depth].var);
      }
      const auto is_needed = [&](const Range& loop) { return std::ranges::count(needed, loop.var) > 0; };
      const auto loop = std::ranges::find_if(statement.loops, is_needed);
      if (loop != statement.loops.end()) {
        const auto depth = static_cast<size_t>(loop - statement.loops.begin());
        if (depth < var_.leading.size() || !write_out_loop(form_, position, depth)) return false;
        continue;
      }
      statement.transform([&](const Expr& whole) {
        return with_reductions_written_out(whole, [&](const Expr& e) { return reads(e, var_.name); });
      });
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
  // Whether the statements in the loop at `depth` tell its steps apart, as a sort's passes do.
  bool has_phases(size_t position, size_t depth) {
    const Range& loop = form_.statements()[position].loops[depth];
    bool found = false;
    const auto note = [&](const Expr& e) {
      found = found || (e.is(Op::Mod) && e[0] == loop.var);
      return !found && contains(e, Op::Mod);
    };
    if (!loop.lo || constant_difference(loop.hi, loop.lo).value_or(kUnbounded) > kMostPlanes) return false;
    for (const Statement& each : form_.body_of_loop(position, depth)) {
      visit(each.condition, note);
      visit(each.value, note);
    }
    return found;
  }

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

  Form& form_;
  const SmallVar& var_;
};

void take_apart(Form& form, const SmallVar& var) {
  std::map<std::vector<int64_t>, std::string> parts;
  const auto part_for = [&](const Expr& access) {
    std::vector<int64_t> key;
    for (const Expr& index : own_indices(access, var)) key.push_back(index->value);
    const auto [entry, is_new] = parts.try_emplace(key);
    if (is_new) {
      entry->second = form.unique(plain_name(var.name) + fmt::format("_{}", fmt::join(key, "_")));
      form.algorithm.buffers[entry->second] = {.name = entry->second,
                                               .scalar = var.scalar,
                                               .kind = var.kind,
                                               .leading = var.leading,
                                               .dimensions = var.part_of(std::span(var.dimensions), false),
                                               .extents = var.part_of(std::span(var.extents), false),
                                               .where = var.where};
    }
    Exprs cell(access->args.begin(), access->args.begin() + std::ssize(var.leading));
    std::ranges::copy(own_indices(access, var, false), std::back_inserter(cell));
    return load(entry->second, var.scalar, cell);
  };
  for (Statement& statement : form.statements()) {
    rewrite(statement, [&](const Expr& e) { return e.is(Op::Load) && e->name == var.name ? part_for(e) : e; });
    if (statement.buffer != var.name) continue;
    const Expr target = part_for(statement.target());
    statement.buffer = target->name;
    statement.indices = indices_of(target);
  }
}

// No dimension is small if the var is better off whole.
SmallVar as_small_var(const Form& form, const Buffer& buffer) {
  SmallVar var{buffer};
  const auto parts = [&] {
    double count = 1;
    for (const size_t d : var.small) count *= static_cast<double>(var.extents[d].integer().value_or(kUnbounded));
    return count;
  };
  for (size_t d = 0; d < var.extents.size(); ++d) var.small.insert(d);
  if (parts() <= kMostScalars) return is_used_by_element(form, var) ? var : SmallVar{buffer};
  var.small = dimensions_of_planes(form, var);
  return parts() <= kMostPlanes ? var : SmallVar{buffer};
}

ptrdiff_t reductions_in(const Form& form) {
  return std::ranges::count_if(form.statements(),
                               [](const Statement& each) { return contains(each.value, Op::Reduce); });
}

}  // namespace

void scalarize_small_vars(Form& form) {
  std::set<std::string> done;
  for (auto entry = form.algorithm.buffers.begin(); entry != form.algorithm.buffers.end();) {
    const Buffer& buffer = entry++->second;
    if (buffer.kind != BufferKind::Var || done.contains(buffer.name)) continue;
    const SmallVar var = as_small_var(form, buffer);
    if (var.small.empty()) continue;
    done.insert(var.name);
    Form unrolled = form;
    // Planes are not worth copies of the products that a recurrence may hold.
    const bool has_planes = var.small.size() < var.extents.size();
    if (!Unroller(unrolled, var).run() || (has_planes && reductions_in(unrolled) > reductions_in(form))) continue;
    take_apart(unrolled, var);
    unrolled.tidy();
    form = std::move(unrolled);
    entry = form.algorithm.buffers.begin();
  }
}

}  // namespace plait::normal
