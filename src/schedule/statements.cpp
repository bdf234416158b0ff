// Directives that move a statement against the others in its loops, or against its own reads.
#include <fmt/format.h>

#include <algorithm>

#include "schedule/directives.h"

namespace plait {
namespace {

constexpr int64_t kDeepestPipeline = 1024;

void delay(Part& part, const Expr& var, int64_t iterations) {
  const auto position = part.position_of(var);
  if (!position) return;
  part.substitute({{var, var - iterations}});
  Axis& axis = part.axes[*position];
  axis.lo = axis.lo + iterations;
  axis.hi = axis.hi + iterations;
}

// Where both stages come from one fuse and are in its loop again, they share its members too.
void rejoin_fusions(Stage& stage, const Stage& other) {
  for (size_t i = stage.body.fusions.size(); i-- > 0;) {
    const Fusion own = stage.body.fusions[i];
    const auto theirs = std::ranges::find(other.body.fusions, own.extent, &Fusion::extent);
    if (theirs == other.body.fusions.end() || theirs->counter != own.counter) continue;
    for (Part* part : stage.parts()) {
      part->rename(own.outer.var, theirs->outer.var);
      part->rename(own.inner.var, theirs->inner.var);
    }
  }
}

}  // namespace

namespace directives {

void fission(const Call& call) {
  Stage& stage = call.looping_stage();
  const Expr loop = call.axis(0).var;
  const size_t depth = stage.body.position_of(loop).value_or(0);
  const std::vector<Stage*> sharing = call.plan.stages_in(loop);
  call.plan.give_own_loops({std::ranges::find(sharing, &stage) + 1, sharing.end()}, depth);
  call.plan.give_own_loops({&stage}, depth);
  if (depth == 0) stage.partner.clear();
}

void compute_with(const Call& call) {
  Plan& plan = call.plan;
  Stage& stage = call.looping_stage();
  Stage& other = plan.stage(call.name(0), call.where);
  const size_t depth = other.body.position_of(axis_named(other, call.word(1), call.where).var).value_or(0) + 1;
  if (other.rank >= stage.rank)
    call.fail(fmt::format("{} does not come before {}", other.name, stage.name),
              "the later stage joins the earlier one");
  if (stage.body.axes.size() < depth)
    call.fail(fmt::format("{} has fewer than the {} loops that it would share", stage.name, depth));
  if (stage.role == Role::CopyOut) call.fail("a copy's stores cannot join another stage");
  if (!other.first_loop_directive) other.first_loop_directive = call.where;

  plan.give_own_loops({&stage}, 0);
  for (size_t i = 0; i < depth; ++i) {
    const Expr own = stage.body.axes[i].var;
    const Expr joined = other.body.axes[i].var;
    const LoopMark mark = plan.marks[own];
    if (mark.kind != LoopKind::Serial || mark.binding != Binding::None)
      mark_loop(plan, other.body.axes[i], mark.kind, 0, mark.where, mark.binding);
    for (Part* part : stage.parts()) part->rename(own, joined);
  }
  rejoin_fusions(stage, other);
  stage.partner = other.name;

  // It goes after every statement in the loop that it follows in the program, and after any loop that holds one.
  const Expr loop = other.body.axes[depth - 1].var;
  std::list<Stage> moved;
  moved.splice(moved.begin(), plan.stages, plan.position_of(stage));
  const Stage* last = &other;
  for (const Stage* sharer : plan.stages_in(loop)) {
    const auto& axes = sharer->body.axes;
    const bool beside_last = axes.size() > depth && last->body.position_of(axes[depth].var);
    if (sharer->rank < stage.rank || beside_last) last = sharer;
  }
  plan.stages.splice(std::next(plan.position_of(*last)), moved);
}

void sink(const Call& call) {
  Plan& plan = call.plan;
  Stage& stage = call.looping_stage();
  Stage& other = plan.stage(call.name(0), call.where);
  const Axis loop = axis_named(other, call.word(1), call.where);
  const Exprs outer = other.body.variables();
  const size_t depth = other.body.position_of(loop.var).value_or(0);
  const size_t shared = std::ranges::mismatch(stage.body.axes, outer, {}, &Axis::var).in2 - outer.begin();
  if (shared != depth || plan.will_move(stage.name) || plan.will_move(other.name) || !stage.owner.empty() ||
      !other.owner.empty()) {
    call.fail(fmt::format("{} does not stand beside the loop {} of {}", stage.name, loop.name, other.name),
              "it must be in all the loops around that one, and not in it; sink one loop at a time");
  }
  if (contains(loop.hi, Op::Trips))
    call.fail(loop.name + " may stop early, so it cannot take one more iteration",
              "leave " + stage.name + " beside it");
  const auto has_region = [](const Range& symbols) { return bool(symbols.lo); };
  if (std::ranges::any_of(other.region, has_region) || !other.body.fusions.empty() ||
      mentions_any(loop.lo + loop.hi * 2, {outer.begin() + static_cast<ptrdiff_t>(depth), outer.end()})) {
    call.fail(fmt::format("the ends of {} are not known from the loops around it", loop.name),
              "sink into an assignment's loop, before reordering or fusing it");
  }
  // Its place in the text is the one that a later fission needs: first if it comes last.
  const bool follows = stage.rank > other.rank;
  plan.give_own_loops({&stage}, depth);
  for (Part* part : stage.parts()) {
    const Expr iteration = follows ? loop.hi : loop.lo - 1;
    part->axes.insert(part->axes.begin() + static_cast<ptrdiff_t>(std::min(depth, part->axes.size())),
                      {loop.var, loop.name, iteration, iteration + 1});
    part->constraints.push_back(eq(loop.var, iteration));
  }
  std::list<Stage> moved;
  moved.splice(moved.begin(), plan.stages, plan.position_of(stage));
  const std::vector<Stage*> inside = plan.stages_in(loop.var);
  const auto first = std::ranges::find_if(
      inside, [&](const Stage* each) { return each->rank <= other.rank || each->rank > stage.rank; });
  plan.stages.splice(follows ? plan.position_of(**first) : std::next(plan.position_of(*inside.back())), moved);
}

void shift(const Call& call) {
  const Expr loop = call.axis(0).var;
  for (Part* part : call.stage().parts()) delay(*part, loop, call.number(1));
}

void pipeline(const Call& call) {
  const Expr loop = call.axis(0).var;
  const int64_t depth = call.positive(1, "the depth");
  if (depth > kDeepestPipeline)
    throw Error(ErrorKind::Limit, fmt::format("a pipeline is at most {} deep", kDeepestPipeline), call.where);
  for (Stage* stage : depth == 1 ? std::vector<Stage*>() : call.plan.stages_in(loop)) {
    if (stage->ahead) call.fail(plain_name(stage->name) + " already has a pipeline");
    if (stage->is_copy())
      call.fail("a copy cannot have a pipeline of its own", "pipeline the loop that it is cached at");
    stage->body.pipelined = loop;
    stage->ahead = stage->body;
    stage->depth = depth;
    stage->pipeline_where = call.where;
    delay(*stage->ahead, loop, 1 - depth);
  }
}

void prefetch(const Call& call) {
  Stage& stage = call.looping_stage();
  stage.prefetches.push_back(
      {call.array(0).name, {stage.name, call.word(1), call.where}, call.positive(2, "the distance")});
}

}  // namespace directives
}  // namespace plait
