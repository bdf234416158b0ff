#include "poly/snapshots.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "ir/index.h"
#include "poly/order.h"

namespace plait {

bool Snapshots::are_needed(const Statement& let, const Statement& reader, const StatementRead& read) const {
  std::set<std::string> changing;
  const auto note = [&](const Read& each) {
    if (algorithm_.buffers.at(each.load->name).is_mutable()) changing.insert(each.load->name);
  };
  std::ranges::for_each(reads_in(let), note);
  if (changing.empty()) return false;
  // The proof has no time for what a loop's bound reads.
  if (read.loops < reader.loops.size()) return true;
  // The indices become part of the let's value, and count as read where it stands.
  std::ranges::for_each(reads_in(through_views(read.load, algorithm_.buffers)), note);
  return std::ranges::any_of(algorithm_.statements, [&](const Statement& other) {
    return other.order > let.order && changing.contains(through_views(other.target(), algorithm_.buffers)->name) &&
           (other.order < reader.order || loops_in_common(other, reader) > loops_in_common(let, reader));
  });
}

Statement Snapshots::redirected(Statement let) {
  const auto to_copy = [&](const Expr& e) {
    if (e.is(Op::Inlined)) return e[0];
    if (!e.is(Op::Load) || !algorithm_.buffers.at(e->name).is_mutable()) return e;
    const Buffer& array = algorithm_.buffers.at(e->name);
    Exprs cell = variables_of(std::span(let.loops).first(let.outer));
    cell.insert(cell.end(), e->args.begin() + std::ssize(array.leading), e->args.end() - 1);
    return load(copy_for(let, array).buffer, e.scalar(), cell);
  };
  let.value = rewrite(let.value, to_copy);
  return let;
}

const Statement& Snapshots::copy_for(const Statement& let, const Buffer& array) {
  const auto [place, is_new] = copies_[let.buffer].try_emplace(array.name);
  if (!is_new) return place->second;
  const std::string name = fmt::format("{}#snapshot{}", plain_name(array.name), ++names_made_);
  Statement& copy =
      place->second = {.stage = name,
                       .where = let.where,
                       .loops = {let.loops.begin(), let.loops.begin() + static_cast<ptrdiff_t>(let.outer)},
                       .outer = let.outer,
                       .condition = let.condition,
                       .buffer = name};
  Buffer buffer{.name = name,
                .scalar = array.scalar,
                .leading = variables_of(copy.loops),
                .dimensions = array.dimensions,
                .extents = array.extents,
                .where = let.where};
  Exprs cell = array.leading;
  for (size_t d = 0; d < array.extents.size(); ++d) {
    const Expr index = cell.emplace_back(variable(fmt::format("d{}#{}", d, name)));
    copy.loops.push_back({index});
    buffer.defined_where.insert(buffer.defined_where.end(), {non_negative(index), lt(index, array.extents[d])});
  }
  copy.pure = copy.loops.size();
  copy.indices = variables_of(copy.loops);
  copy.value = load(array.name, array.scalar, cell);
  algorithm_.buffers[name] = std::move(buffer);
  return copy;
}

void Snapshots::finish() {
  if (copies_.empty()) return;
  std::vector<Statement>& all = algorithm_.statements;
  for (Statement& statement : std::exchange(all, {})) {
    for (auto& [array, copy] : std::exchange(copies_[statement.buffer], {})) {
      Buffer& buffer = algorithm_.buffers.at(copy.buffer);
      buffer.kind = BufferKind::Let;
      buffer.extents.clear();
      all.push_back(std::move(copy));
    }
    all.push_back(std::move(statement));
  }
  for (size_t i = 0; i < all.size(); ++i) all[i].order = static_cast<double>(i);
}

}  // namespace plait
