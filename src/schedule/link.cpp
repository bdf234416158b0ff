// The nests of a kernel's groups become one, in two ways: as calls of each distinct nest, and written out in full.
#include <algorithm>
#include <ranges>
#include <set>

#include "schedule/groups.h"
#include "support/parallel.h"

namespace plait {
namespace {

// Writes the nest of the group `source` into `whole`, with the names and the arguments of the equal `group`.
class Splicer {
 public:
  Splicer(Nest& whole, std::set<std::string>& taken, const Group& source, const Group& group, size_t number)
      : whole_(whole), taken_(taken), source_(source), group_(group), suffix_("#g" + std::to_string(number)) {
    for (size_t i = 0; i < source.names.size(); ++i) names_[source.names[i]] = group.names[i];
    const std::vector<Parameter>& parameters = source.algorithm.signature.parameters;
    for (size_t i = 0; i < parameters.size(); ++i) arguments_[parameters[i].name] = group.arguments[i];
  }

  Body run(const Nest& nest) {
    // Each group's normal form gives a table the dimensions that suit it.
    for (const auto& [name, buffer] : nest.buffers) {
      const auto other = buffer.kind == BufferKind::Table ? whole_.buffers.find(renamed(name)) : whole_.buffers.end();
      if (other != whole_.buffers.end() &&
          (other->second.extents != buffer.extents || other->second.table != buffer.table))
        taken_.insert(names_[name] += suffix_);
    }
    Body body = nest.body;
    walk(body, [this](Stmt& stmt) { rename(stmt); });
    for (const auto& [name, buffer] : nest.buffers) {
      if (buffer.is_argument()) continue;
      Buffer& copy = whole_.buffers[renamed(name)] = buffer;
      copy.name = renamed(name);
      if (!copy.source.empty()) copy.source = renamed(copy.source);
      for (Exprs* list : {&copy.leading, &copy.extents, &copy.defined_where}) rename(*list);
    }
    for (const auto& [name, storage] : nest.storage) {
      Storage& copy = whole_.storage[renamed(name)] = storage;
      for (Exprs* list : {&copy.corner, &copy.extents, &copy.ends}) rename(*list);
    }
    for (const auto& [name, let] : nest.inlined) rename(whole_.inlined[renamed(name)] = let);
    for (const auto& [name, queue] : nest.queues)
      whole_.queues[renamed(name)] = {renamed(queue.read), renamed(queue.guard)};
    for (const auto& [name, place] : nest.places)
      whole_.places[nest.buffers.contains(name) ? renamed(name) : name + suffix_] = place;
    return body;
  }

 private:
  // Of an array or a stage. One that a schedule made follows the longest name of the text's that it starts with.
  const std::string& renamed(const std::string& name) {
    if (const auto known = names_.find(name); known != names_.end()) return known->second;
    size_t longest = 0;
    std::string made = name;
    for (size_t i = 0; i < source_.names.size(); ++i) {
      const std::string& stem = source_.names[i];
      if (stem.size() > longest && name.starts_with(stem + "_"))
        made = group_.names[i] + name.substr(longest = stem.size());
    }
    while (!taken_.insert(made).second) made += suffix_;
    return names_[name] = made;
  }

  [[nodiscard]] Exprs cell_in_whole(const std::string& array, Exprs cell) const {
    const auto argument = arguments_.find(array);
    if (argument == arguments_.end()) return cell;
    Exprs whole = indices_of(argument->second);
    // The normal form's statements may still name a flat array's elements by several indices.
    if (cell.size() > whole.size()) return cell;
    for (size_t d = 0, first = whole.size() - cell.size(); d < cell.size(); ++d)
      whole[first + d] = whole[first + d] + cell[d];
    return whole;
  }

  Expr renamed(const Expr& whole) {
    if (!whole || whole.is(Op::Const)) return whole;
    if (const auto known = done_.find(whole); known != done_.end()) return known->second;
    if (whole.is(Op::Var) && arguments_.contains(whole->name)) return arguments_.at(whole->name);
    if (whole.is(Op::Var)) return done_[whole] = variable(whole->name + suffix_, whole.scalar());
    Exprs operands = whole->args;
    rename(operands);
    if (!whole.is(Op::Load) && !whole.is(Op::Inlined)) return done_[whole] = rebuild(whole, std::move(operands));
    Node node = *whole;
    node.name = renamed(whole->name);
    node.args = operands;
    if (whole.is(Op::Load)) {
      node.args = cell_in_whole(whole->name, {operands.begin(), operands.end() - 1});
      node.args.push_back(operands.back());
    }
    return done_[whole] = seal(std::move(node));
  }

  void rename(Exprs& list) {
    for (Expr& e : list) e = renamed(e);
  }

  void rename(Statement& statement) {
    const std::vector<Statement>& written = source_.algorithm.statements;
    const auto is_there = [&](const Statement& each) {
      return each.where.file == statement.where.file && each.where.begin == statement.where.begin;
    };
    if (const auto same = std::ranges::find_if(written, is_there); same != written.end())
      statement.where = group_.algorithm.statements[same - written.begin()].where;
    statement.order += group_.algorithm.statements[0].order - written[0].order;
    statement.transform([this](const Expr& e) { return renamed(e); });
    for (Range& loop : statement.loops) loop.var = renamed(loop.var);
    rename(statement.derived);
    statement.used_where = renamed(statement.used_where);
    statement.indices = cell_in_whole(statement.buffer, std::move(statement.indices));
    for (std::string* name : {&statement.stage, &statement.buffer, &statement.helper}) {
      if (!name->empty()) *name = renamed(*name);
    }
  }

  void rename(Stmt& stmt) {
    for_each_expr(stmt, [this](Expr& e) { e = renamed(e); });
    if (auto* loop = stmt.as<For>()) {
      for (Expr* e : {&loop->var, &loop->base}) *e = renamed(*e);
      for (FusedPiece& piece : loop->pieces) piece.var = renamed(piece.var);
    } else if (auto* allocate = stmt.as<Allocate>()) {
      allocate->name = renamed(allocate->name);
    } else if (auto* hint = stmt.as<Prefetch>()) {
      hint->indices = cell_in_whole(hint->buffer, std::move(hint->indices));
      hint->buffer = renamed(hint->buffer);
    } else if (auto* store = stmt.as<Store>()) {
      store->buffer = renamed(store->buffer);
      Origin origin = *store->origin;
      rename(origin.statement);
      rename(origin.iterators);
      store->origin = std::make_shared<Origin>(std::move(origin));
    }
  }

  Nest& whole_;
  std::set<std::string>& taken_;
  const Group& source_;
  const Group& group_;
  std::string suffix_;
  std::map<std::string, std::string> names_;
  std::map<std::string, Expr> arguments_;
  ExprMap<Expr> done_;
};

// A nest with the arrays that the groups share, around `body`.
void allocate_shared(const Graph& graph, Nest& nest, Body body) {
  for (const auto& [name, buffer] : std::views::reverse(graph.shared)) {
    nest.buffers.emplace(name, buffer);
    if (buffer.is_argument()) continue;
    nest.storage.emplace(name, dense_storage(buffer.extents));
    Allocate allocate{.name = name, .scalar = buffer.scalar, .body = std::move(body)};
    for (const Expr& extent : nest.phase > Phase::Scheduled ? buffer.extents : Exprs())
      allocate.extents.push_back(max(extent, 0));
    body = only(std::move(allocate));
  }
  nest.body = std::move(body);
}

// The most loops around any of its reads, with those of a product counted twice.
size_t depth_of(const Statement& statement) {
  const bool multiplies = contains(statement.value, Op::Fma);
  size_t folds = 0;
  for (const Read& read : reads_in(statement.value)) folds = std::max(folds, read.folds.size());
  return (statement.loops.size() + folds) * (multiplies ? 2 : 1);
}

Nest as_calls(const Graph& graph, const Signature& kernel, const std::vector<std::shared_ptr<const Nest>>& nests) {
  Body calls;
  for (const Group& group : graph.groups) {
    const Group& source = graph.groups[group.like];
    Invoke invoke{plain_name(source.first_stage()), nests[group.like]};
    for (size_t i = 0; i < group.arguments.size(); ++i)
      invoke.arguments.emplace_back(source.algorithm.signature.parameters[i].name, group.arguments[i]);
    invoke.main_stage = plain_name(std::ranges::max(group.algorithm.statements, {}, depth_of).stage);
    calls.emplace_back(std::move(invoke));
  }
  Nest nest{.phase = Phase::Shaped, .signature = kernel};
  allocate_shared(graph, nest, std::move(calls));
  return nest;
}

}  // namespace

Nest link_groups(const Graph& graph, const Signature& kernel, const std::vector<std::shared_ptr<const Nest>>& nests) {
  std::set<std::string> taken;
  for (const Parameter& parameter : kernel.parameters) taken.insert(parameter.name);
  for (const Size& size : kernel.sizes) taken.insert(size.name);
  for (const Group& group : graph.groups) taken.insert(group.names.begin(), group.names.end());
  std::map<size_t, Nest> declared;
  for (const size_t i : graph.distinct()) restore_declared_shapes(declared[i] = *nests[i]);
  Nest whole{.signature = kernel, .calls = std::make_shared<Nest>(as_calls(graph, kernel, nests))};
  Body body;
  for (size_t i = 0; const Group& group : graph.groups)
    append(body, Splicer(whole, taken, graph.groups[group.like], group, i++).run(declared.at(group.like)));
  allocate_shared(graph, whole, std::move(body));
  return whole;
}

Nest nest_by_groups(const Algorithm& algorithm, const Directives& directives, PassTimes& times,
                    const std::function<Nest(const Algorithm&, const Directives&, PassTimes&)>& make) {
  const Graph graph = times.measure("groups", [&] { return graph_under(algorithm, directives); });
  const std::vector<size_t> distinct = graph.distinct();
  std::vector<std::shared_ptr<const Nest>> nests(graph.groups.size());
  run_in_parallel(distinct.size(), times, [&](size_t job, PassTimes& own) {
    const Group& group = graph.groups[distinct[job]];
    const Algorithm part =
        own.measure("check", [&] { return with_assumptions(standalone(group), algorithm.signature); });
    try {
      nests[distinct[job]] = std::make_shared<Nest>(make(part, group.directives, own));
    } catch (Error& error) {
      if (error.kind == ErrorKind::Schedule)
        error.notes.push_back("That directive sees only the group that starts at " + plain_name(group.first_stage()) +
                              ".");
      throw;
    }
  });
  return times.measure("groups", [&] { return link_groups(graph, algorithm.signature, nests); });
}

}  // namespace plait
