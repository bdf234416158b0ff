#include "schedule/redirect.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/index.h"

namespace plait {
namespace {

// Inlining a chain of stencils multiplies their sizes.
constexpr size_t kMostInlinedReads = 20000;

std::map<std::string, Statement> inline_lets(Plan& plan) {
  std::map<std::string, const Stage*> lets;
  std::map<std::string, Statement> definitions;
  std::vector<Stage*> by_rank;
  for (Stage& stage : plan.stages) by_rank.push_back(&stage);
  std::ranges::sort(by_rank, {}, &Stage::rank);
  size_t count = 0;
  const auto expand = [&](const Expr& node) {
    const auto found = node.is(Op::Load) ? lets.find(node->name) : lets.end();
    if (found == lets.end()) return node;
    const Stage& let = *found->second;
    count += reads_in(let.body.statement.value).size();
    if (count > kMostInlinedReads) {
      throw Error(ErrorKind::Limit, fmt::format("inlining makes more than {} reads", kMostInlinedReads),
                  let.inlined.value_or(Span()), "compute some of the stages instead");
    }
    const std::string suffix = contains(node, Op::Reduce) ? fmt::format("'{}", node->height) : "'";
    return inline_read(node, let.start ? &let.start->statement : nullptr, let.body.statement, plan.buffers, suffix);
  };
  const auto change = [&](const Expr& e) { return contains(e, Op::Load) && !lets.empty() ? rewrite(e, expand) : e; };
  for (Stage* stage : by_rank) {
    for (Part* part : stage->parts()) {
      part->transform(change);
      part->statement.transform(change);
    }
    if (!stage->inlined) continue;
    if (stage->first_loop_directive)
      schedule_error(stage->name + " is inlined, so it has no loops", *stage->first_loop_directive,
                     "remove this directive or the inline()");
    const StoragePlan& storage = plan.storage[stage->buffer()];
    if (storage.where.begin != plan.buffers.at(stage->buffer()).where.begin)
      schedule_error(stage->name + " is inlined, so it has no storage", storage.where);
    lets[stage->buffer()] = stage;
    // Its reduction is now part of an expression, and no longer part of what names an instance.
    Statement& definition = definitions[stage->buffer()] = stage->body.statement;
    definition.loops.resize(definition.pure);
  }
  plan.stages.remove_if([](const Stage& stage) { return stage.inlined.has_value(); });
  // A let that no region can be found for was put in its readers before any schedule.
  std::set<std::string> on_the_spot;
  for (const Statement& statement : plan.algorithm.statements) {
    for (const StatementRead& read : reads_in(statement)) {
      if (read.inlined) on_the_spot.insert(read.inlined->name);
    }
  }
  for (const Statement& statement : plan.algorithm.statements) {
    if (statement.is_start || !on_the_spot.contains(statement.buffer)) continue;
    Statement& definition = definitions.try_emplace(statement.buffer, statement).first->second;
    definition.loops.resize(definition.pure);
  }
  return definitions;
}

// Sends the reads of a copy's source that `chosen` accepts to the copy. Returns whether there were any.
bool redirect_reads(Statement& statement, const Buffer& copy, const std::function<bool(const Expr&)>& chosen) {
  const auto change = [&](const Expr& e) {
    return rewrite(e, [&](const Expr& node) {
      return node.is(Op::Load) && node->name == copy.source && chosen(node)
                 ? load(copy.name, node.scalar(), indices_of(node))
                 : node;
    });
  };
  const Expr before = statement.target();
  const Expr value = std::exchange(statement.value, change(statement.value));
  for (Expr& index : statement.indices) index = change(index);
  return value != statement.value || before != statement.target();
}

// Brings a reduction's start inside the loops down to `depth`, as their first iteration, where they have a plain one.
// Returns the condition for that iteration, or false.
Expr sink_start(Stage& stage, size_t depth) {
  Part start = *stage.start;
  Exprs first;
  for (const Axis& axis : std::span(stage.body.axes).first(depth)) {
    if (start.position_of(axis.var)) continue;
    const auto is_pure = [&](const Expr& iterator) { return stage.body.depends_on(iterator, axis.var); };
    const auto is_fused = [&](const Fusion& fusion) { return mentions(fusion.counter, axis.var); };
    if (!axis.lo.is(Op::Const) ||
        std::ranges::any_of(std::span(stage.body.iterators).first(stage.body.statement.pure), is_pure) ||
        std::ranges::any_of(stage.body.fusions, is_fused))
      return boolean(false);
    start.axes.push_back(axis);
    first.push_back(eq(axis.var, axis.lo));
  }
  start.constraints.insert(start.constraints.end(), first.begin(), first.end());
  stage.start = std::move(start);
  return all_of(first);
}

void use_write_copy(Plan& plan, Stage& stage, const Buffer& copy) {
  Stage& fill = plan.stage(copy.name + "_in", copy.where);
  const Expr level = axis_named(stage, fill.compute->loop, copy.where).var;
  const bool start_writes_source = stage.start && stage.start->statement.buffer == copy.source;
  const Expr starts_here =
      start_writes_source ? sink_start(stage, stage.body.position_of(level).value_or(0) + 1) : boolean(false);
  fill.skipped_where =
      start_writes_source && reads(stage.start->statement.value, copy.source) ? boolean(false) : starts_here;
  for (Part* part : stage.parts()) {
    Statement& statement = part->statement;
    if (statement.is_start && is_false(starts_here)) continue;
    const Exprs target = statement.indices;
    redirect_reads(statement, copy, [&](const Expr& read) {
      return std::ranges::equal(indices_of(read), target,
                                [](const Expr& a, const Expr& b) { return constant_difference(a, b).has_value(); });
    });
    statement.buffer = copy.name;
  }
}

void use_read_copy(Stage& stage, const Buffer& copy) {
  const auto along = stage.copied_along.find(copy.name);
  bool is_read = false;
  for (Part* part : stage.parts()) {
    // A reduction's start runs once for each element, and perhaps outside the copy, so it reads the array itself.
    if (part->statement.is_start) continue;
    const Expr target = part->statement.target();
    const auto is_copied = [&](const Expr& read) {
      return read != target && (along == stage.copied_along.end() || mentions_any(read, along->second));
    };
    is_read = redirect_reads(part->statement, copy, is_copied) || is_read;
  }
  if (!is_read)
    schedule_error(fmt::format("{} does not read {}", stage.name, plain_name(copy.source)), copy.where,
                   "an inlined let cannot be cached, but the arrays that it reads can");
}

void drop_unread_stages(Plan& plan) {
  std::vector<const Stage*> latest_first;
  for (const Stage& stage : plan.stages) latest_first.push_back(&stage);
  std::ranges::sort(latest_first, std::greater{}, &Stage::rank);
  std::set<std::string> needed;
  std::set<const Stage*> unread;
  for (const Stage* stage : latest_first) {
    const Buffer* result = &plan.buffers.at(stage->buffer());
    while (result->kind == BufferKind::WriteCopy) result = &plan.buffers.at(result->source);
    if (result->kind >= BufferKind::Let && !needed.contains(result->name)) {
      unread.insert(stage);
      continue;
    }
    for (const StatementRead& read : reads_in(stage->body.statement)) needed.insert(read.load->name);
    for (const Read& read : stage->start ? reads_in(stage->start->statement.value) : std::vector<Read>())
      needed.insert(read.load->name);
  }
  plan.stages.remove_if([&](const Stage& stage) { return unread.contains(&stage); });
}

}  // namespace

std::map<std::string, Statement> redirect_accesses(Plan& plan) {
  std::map<std::string, Statement> inlined = inline_lets(plan);
  for (Stage& stage : plan.stages) {
    stage.result = stage.buffer();
    for (const std::string& name : stage.copies) {
      const Buffer& copy = plan.buffers.at(name);
      copy.kind == BufferKind::WriteCopy ? use_write_copy(plan, stage, copy) : use_read_copy(stage, copy);
    }
  }
  drop_unread_stages(plan);
  return inlined;
}

}  // namespace plait
