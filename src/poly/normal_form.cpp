#include "poly/normal_form.h"

#include <fmt/format.h>

#include <algorithm>

namespace plait {

NormalForm::NormalForm(const Algorithm& algorithm, const Nest& nest) : nest_(nest) {
  for (const Statement& statement : algorithm.statements) {
    if (algorithm.buffers.at(statement.buffer).kind == BufferKind::Let) lets_[statement.buffer] = &statement;
  }
  for (const auto& [name, statement] : nest.inlined) inlined_.insert(origin_of(name).name);
}

const Buffer& NormalForm::origin_of(const std::string& name) const {
  const Buffer& buffer = nest_.buffers.at(name);
  return buffer.source.empty() ? buffer : origin_of(buffer.source);
}

Expr NormalForm::read_of_origin(const std::string& name, const Exprs& indices) const {
  const Buffer& origin = origin_of(name);
  const auto rank = static_cast<ptrdiff_t>(std::min(origin.rank(), indices.size()));
  return load(origin.name, origin.scalar, {indices.end() - rank, indices.end()});
}

Expr NormalForm::operator()(const Expr& e) { return e ? with_folds_renamed(expanded(e)) : e; }

Statement NormalForm::operator()(Statement statement) {
  statement.buffer = origin_of(statement.buffer).name;
  // An update's own cell is no read of the let's value.
  const bool is_inlined = inlined_.contains(statement.buffer);
  if (is_inlined) {
    statement.value = rewrite(statement.value, [&](const Expr& e) {
      const bool is_own = e.is(Op::Load) && read_of_origin(e->name, indices_of(e)) == statement.target();
      return is_own ? variable("#own", e.scalar()) : e;
    });
  }
  statement.transform(std::ref(*this));
  if (is_inlined)
    statement.value = substitute(statement.value, variable("#own", statement.value.scalar()), statement.target());
  return statement;
}

bool NormalForm::reads_changing_array(const Statement& let) const {
  return std::ranges::any_of(reads_in(let), [&](const StatementRead& read) {
    return read.loops >= let.outer && read.load->name != let.buffer && nest_.buffers.at(read.load->name).is_mutable();
  });
}

Expr NormalForm::expanded(const Expr& e) {
  if (!contains(e, Op::Load) && !contains(e, Op::Inlined)) return e;
  if (const auto found = expanded_.find(e); found != expanded_.end()) return found->second;
  Node node = *e;
  for (Expr& arg : node.args) arg = expanded(arg);
  Expr result = node.args == e->args ? e : rebuild(e, node.args);
  if (e.is(Op::Load)) {
    result = read_of_origin(e->name, indices_of(result));
    if (inlined_.contains(result->name) && lets_.contains(result->name))
      result = definition_at(*lets_.at(result->name), indices_of(result));
  } else if (e.is(Op::Inlined) && lets_.contains(origin_of(e->name).name)) {
    node.name = origin_of(e->name).name;
    // The mark says when its reads happen, which matters only if what they read can change.
    result = reads_changing_array(*lets_.at(node.name)) && !node.args[0].is(Op::Const) ? seal(node) : node.args[0];
  }
  return expanded_[e] = result;
}

Expr NormalForm::definition_at(const Statement& let, const Exprs& point) {
  ExprMap<Expr> values;
  for (size_t d = 0; d < point.size(); ++d) values[let.loops[d].var] = point[d];
  const Expr definition = expanded(as_expression(let.has_start ? &let - 1 : nullptr, let));
  visit(definition, [&](const Expr& node) {
    for (size_t i = 0; i < 4 && node.is(Op::Reduce); i += 3)
      values.try_emplace(node[i], variable(fmt::format("#fold{}", ++folds_made_), node[i].scalar()));
    return contains(node, Op::Reduce);
  });
  Node marked{.op = Op::Inlined, .scalar = definition.scalar(), .name = let.buffer, .args = point};
  marked.args.insert(marked.args.begin(), substitute(definition, values));
  return reads_changing_array(let) && !marked.args[0].is(Op::Const) ? seal(marked) : marked.args[0];
}

Expr NormalForm::with_folds_renamed(const Expr& e) {
  if (!contains(e, Op::Reduce)) return e;
  if (const auto found = renamed_.find(e); found != renamed_.end()) return found->second;
  Exprs args = e->args;
  for (Expr& arg : args) arg = with_folds_renamed(arg);
  if (e.is(Op::Reduce)) {
    const int height = args[5]->height;
    const ExprMap<Expr> names = {{e[0], variable(fmt::format("#counter{}", height))},
                                 {e[3], variable(fmt::format("#total{}", height), e.scalar())}};
    for (const size_t bound : {0, 2, 3, 5}) args[bound] = substitute(args[bound], names);
  }
  return renamed_[e] = rebuild(e, std::move(args));
}

}  // namespace plait
