// Programs in C and Fortran declare a temporary once, and use it again in every iteration and in several loops.
#include <algorithm>
#include <span>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr size_t kMostVarUsers = 48;

// Statements that use a var's values only inside one iteration of their first `depth` loops.
struct Web {
  std::span<const size_t> users;
  size_t depth = 0;
};

// The instances of `writer` that give `read` a value.
Exists earlier_writes(const Statement& writer, const Statement& reader, const StatementRead& read, size_t depth) {
  // A scalar is written in the same iteration of all loops that the two share, if at all.
  const size_t leading =
      std::ranges::mismatch(writer.indices, writer.loops, {}, {}, &Range::var).in1 - writer.indices.begin();
  if (leading == writer.indices.size()) depth = std::max(depth, std::min(loops_in_common(writer, reader), read.loops));
  ExprMap<Expr> names;
  Exprs own;
  for (const Range& loop : std::span(writer.loops).subspan(depth))
    own.push_back(names[loop.var] = variable(loop.var->name + "'"));
  const Expr runs = substitute(both(inside(std::span(writer.loops).subspan(depth)), writer.condition), names);
  return {own, all_of({runs, all_equal(substitute(writer.indices, names), indices_of(read.load)),
                       precedes(writer, substitute(variables_of(writer.loops), names), reader,
                                variables_of(reader.loops), false)})};
}

bool is_closed(const Form& form, const std::string& var, const Web& web) {
  for (const size_t position : web.users) {
    const Statement& reader = form.statements()[position];
    for (const StatementRead& read : reads_in(reader)) {
      if (read.load->name != var) continue;
      Question question{form.domain(reader, read)};
      for (const size_t other : web.users) {
        const Statement& writer = form.statements()[other];
        // An array may also have been written further down in an earlier iteration, as t[i] = t[i - 1] + x is.
        const bool may_precede =
            other < position || (read.load != writer.target() && loops_in_common(writer, reader) > web.depth);
        if (may_precede && writer.buffer == var && std::ranges::all_of(writer.indices, is_exact))
          question.unless.push_back(earlier_writes(writer, reader, read, web.depth));
      }
      std::erase_if(question.unless, [&](const Exists& writes) {
        if (writes.vars.empty()) question.condition = both(question.condition, negate(writes.condition));
        return writes.vars.empty();
      });
      if (!form.is_impossible(question)) return false;
    }
  }
  return true;
}

// Divides `users` into webs, from the last back, each as deep and short as those before it allow. A web that shares a
// loop with the next must not outlive an iteration of it.
bool find_webs(const Form& form, const Buffer& var, std::span<const size_t> users, size_t least_depth,
               std::vector<Web>& webs, std::set<std::pair<size_t, size_t>>& tried) {
  if (users.empty()) return true;
  if (!tried.emplace(users.size(), least_depth).second) return false;
  const Statements& all = form.statements();
  const Statement& last = all[users.back()];
  for (size_t depth = last.outer + 1; depth-- > least_depth;) {
    for (size_t first = users.size(); first-- > 0;) {
      const Statement& writer = all[users[first]];
      if (loops_in_common(writer, last) < depth || writer.outer < depth) break;
      const size_t shared = first == 0 ? 0 : loops_in_common(all[users[first - 1]], writer);
      const Web web{users.subspan(first), depth};
      if (writer.buffer != var.name || shared > depth || !is_closed(form, var.name, web) ||
          !find_webs(form, var, users.first(first), std::max(shared, var.leading.size()), webs, tried))
        continue;
      webs.insert(webs.begin(), web);
      return true;
    }
  }
  return false;
}

void give_own_var(Form& form, const Buffer& var, const Web& web) {
  Buffer own = var;
  own.name = form.unique(var.name);
  own.leading = variables_of(std::span(form.statements()[web.users[0]].loops).first(web.depth));
  const auto moved = [&](const Exprs& cell) {
    Exprs indices = own.leading;
    indices.insert(indices.end(), cell.begin() + std::ssize(var.leading), cell.end());
    return indices;
  };
  for (const size_t position : web.users) {
    Statement& user = form.statements()[position];
    rewrite(user, [&](const Expr& e) {
      return e.is(Op::Load) && e->name == var.name ? load(own.name, e.scalar(), moved(indices_of(e))) : e;
    });
    if (user.buffer != var.name) continue;
    user.buffer = own.name;
    user.indices = moved(user.indices);
  }
  form.algorithm.buffers[own.name] = own;
}

}  // namespace

void privatize_vars(Form& form) {
  for (const auto& [name, var] : Buffers(form.algorithm.buffers)) {
    const std::vector<size_t> users = var.kind == BufferKind::Var ? form.users(name) : std::vector<size_t>();
    const auto is_deeper = [&](size_t i) { return form.statements()[i].outer > var.leading.size(); };
    if (users.size() > kMostVarUsers || std::ranges::none_of(users, is_deeper)) continue;
    std::vector<Web> webs;
    std::set<std::pair<size_t, size_t>> tried;
    if (!find_webs(form, var, users, var.leading.size(), webs, tried) ||
        (webs.size() == 1 && webs[0].depth == var.leading.size()))
      continue;
    for (const Web& web : webs) give_own_var(form, var, web);
  }
  form.tidy();
}

}  // namespace plait::normal
