// Pipelines and prefetches: work done in one iteration for a later one.
#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "schedule/resolver.h"

namespace plait {
namespace {

constexpr int64_t kCacheLineBytes = 64;
constexpr double kLongestBurst = 16;
constexpr int64_t kMostUnrolledHints = 16;

// The depths of the outermost and the innermost loop that the pipelined counter has been split into.
std::pair<size_t, size_t> pipelined_loops(const Placed& placed, const Span& where) {
  std::vector<size_t> depths;
  for (size_t depth = 0; depth < placed.path.size(); ++depth) {
    if (mentions(placed.pipelined, placed.path[depth].var)) depths.push_back(depth);
  }
  if (depths.empty()) schedule_error("the pipelined loop is gone", where);
  return {depths.front(), depths.back()};
}

// Gives the reads of `buffer` a first index.
Expr with_first_index(const Expr& e, const std::string& buffer, const Expr& index) {
  return rewrite(e, [&](const Expr& node) {
    if (!node.is(Op::Load) || node->name != buffer) return node;
    Exprs cell = indices_of(node);
    cell.insert(cell.begin(), index);
    return load(buffer, node.scalar(), cell);
  });
}

// Replaces each largest part of `e` that reads memory by what `move` returns, given the affine tests that guard it.
Expr move_reads(const Expr& e, const Expr& guard, const std::function<Expr(const Expr&, const Expr&)>& move,
                ExprMap<Expr>& done) {
  if (!contains(e, Op::Load)) return e;
  if (done.contains(e)) return done.at(e);
  if (e.is(Op::Load) || e.is(Op::Reduce) || e.is(Op::Inlined) || e[0].scalar() == Scalar::Tuple)
    return done[e] = move(e, guard);
  Exprs args = e->args;
  const bool is_lazy = e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or);
  for (size_t i = 0; i < args.size(); ++i) {
    ExprMap<Expr> apart;
    if (!is_lazy || i == 0) {
      args[i] = move_reads(e[i], guard, move, done);
    } else if (is_affine(e[0])) {
      args[i] = move_reads(e[i], both(guard, i == 2 || e.is(Op::Or) ? negate(e[0]) : e[0]), move, apart);
    }
  }
  return done[e] = rebuild(e, std::move(args));
}

void rename_loops(Placed& placed, const ExprMap<Expr>& names) {
  for (Range& loop : placed.path)
    loop = {substitute(loop.var, names), substitute(loop.lo, names), substitute(loop.hi, names)};
  for (Collapse& collapse : placed.collapses) collapse.members = substitute(collapse.members, names);
  placed.guards = substitute(placed.guards, names);
  placed.store.indices = substitute(placed.store.indices, names);
  placed.store.value = substitute(placed.store.value, names);
  Origin origin = *placed.store.origin;
  origin.iterators = substitute(origin.iterators, names);
  origin.role = Role::ReadAhead;
  placed.store.origin = std::make_shared<Origin>(std::move(origin));
}

// How far one cache line reaches along each dimension.
std::vector<int64_t> cells_of_a_line(const std::vector<StoredDimension>& layout, size_t rank, int64_t per_line) {
  std::vector<int64_t> steps(rank, 1);
  if (layout.empty() && rank > 0) steps.back() = per_line;
  for (const StoredDimension& stored : std::views::reverse(layout)) {
    if (stored.divisor != 1 || per_line <= 1) break;
    per_line /= steps[stored.dimension] = stored.size == 0 ? per_line : std::min(per_line, stored.size);
  }
  return steps;
}

}  // namespace

bool Resolver::is_cached_ahead(const Stage& cache, const Stage& owner) {
  if (!owner.ahead || cache.owner != owner.name || plan_.buffers.at(cache.result).kind != BufferKind::ReadCopy ||
      cache.compute->stage != owner.name)
    return false;
  const Axis* innermost = nullptr;
  for (const Axis& axis : owner.body.axes) innermost = mentions(owner.body.pipelined, axis.var) ? &axis : innermost;
  return innermost != nullptr && innermost->name == cache.compute->loop;
}

// `ahead`, with its reads of the copies of `cache` sent to the cache itself, which must hold those cells too.
Placed Resolver::reading_from(const Stage& cache, Placed ahead) const {
  const auto redirected = [&](const Expr& e) {
    if (!e.is(Op::Load)) return e;
    const Buffer* buffer = &plan_.buffers.at(e->name);
    while (buffer->kind == BufferKind::ReadCopy && buffer->name != cache.result)
      buffer = &plan_.buffers.at(buffer->source);
    return buffer->name == cache.result ? load(cache.result, e.scalar(), indices_of(e)) : e;
  };
  ahead.store.value = rewrite(ahead.store.value, redirected);
  for (Expr& index : ahead.store.indices) index = rewrite(index, redirected);
  return ahead;
}

// A copy of a pipelined cache reads the buffer of the iteration that the copy serves.
void Resolver::choose_slot(const Stage& copy, Placed& placed) {
  const auto cache = std::ranges::find(plan_.stages, copy.body.statement.value->name, &Stage::result);
  if (cache == plan_.stages.end() || !cache->is_copy()) return;
  Stage& owner = plan_.stage(cache->owner, {});
  if (!is_cached_ahead(*cache, owner)) return;
  const Stage* served = &copy;
  while (served->is_copy() && served->owner != owner.name) served = &plan_.stage(served->owner, {});
  const Resolved& reader = resolve(owner);
  const Placed& when = is_cached_ahead(*served, owner) ? *reader.ahead : *reader.body;
  placed.store.value = with_first_index(placed.store.value, cache->result, when.pipelined);
  placed.unsplit = nullptr;
}

// Whether `buffer` gets its values inside the pipelined loops, so that they do not exist any earlier.
bool Resolver::is_local(const std::string& buffer, const Stage& reader, const Exprs& loops) {
  const Buffer& source = plan_.buffers.at(buffer);
  if (source.kind == BufferKind::WriteCopy) return true;
  if (source.kind == BufferKind::Var || !source.is_internal()) {
    const ExprMap<Expr> values = reader.body.bindings();
    return std::ranges::any_of(source.leading,
                               [&](const Expr& var) { return mentions(substitute(var, values), loops.back()); });
  }
  const Stage* outer = &*std::ranges::find(plan_.stages, buffer, &Stage::result);
  for (size_t steps = 0; steps < plan_.stages.size() && outer->compute && !outer->compute->stage.empty(); ++steps) {
    const Stage& host = host_of(*outer->compute);
    const size_t depth =
        host.body.position_of(axis_named(host, outer->compute->loop, outer->compute->where).var).value_or(0);
    if (host.body.position_of(loops.back()).value_or(depth + 1) <= depth) return true;
    outer = &host;
  }
  return outer->body.position_of(loops.back()).has_value();
}

// Each read goes through a queue: a ring with one slot for each iteration in flight.
void Resolver::read_ahead(Stage& stage, Resolved& resolved, Placed ahead) {
  Placed& body = *resolved.body;
  const auto [outermost, innermost] = pipelined_loops(body, stage.pipeline_where);
  const Exprs loops = variables_of(std::span(body.path).first(outermost + 1));
  Exprs inner;
  ExprMap<Expr> own_names;
  for (size_t depth = outermost; depth < body.path.size(); ++depth) {
    const Expr& var = body.path[depth].var;
    if (!mentions(body.pipelined, var)) inner.push_back(var);
    if (depth > innermost) own_names[var] = plan_.new_loop(plain_name(var->name), var);
  }
  const Statement& statement = stage.body.statement;
  const auto move = [&](const Expr& read, const Expr& guard) {
    const auto stays = [&](const Read& each) {
      return ((statement.combine || statement.pure < statement.loops.size()) && each.load == statement.target()) ||
             is_local(each.load->name, stage, loops);
    };
    if (!is_true(body.store.predicate) || std::ranges::any_of(reads_in(read), stays)) return read;
    Buffer queue{.name = plan_.new_loop(plain_name(stage.name) + "_ahead")->name,
                 .scalar = read.scalar(),
                 .kind = BufferKind::Queue,
                 .where = stage.pipeline_where};
    queue.dimensions.resize(inner.size() + 1);
    Placed& fill = resolved.early.emplace_back(ahead);
    fill.attached = innermost + 1;
    fill.store.buffer = plan_.add_buffer(queue).name;
    fill.store.atomic = false;
    fill.store.indices = {ahead.pipelined};
    fill.store.indices.insert(fill.store.indices.end(), inner.begin(), inner.end());
    fill.store.value = substitute(select(guard, read, constant(read.scalar(), 0)), ahead.store.origin->bindings());
    rename_loops(fill, own_names);
    queues_[queue.name] = {outermost, stage.depth};
    plan_.queues[queue.name] = {read, guard};
    Exprs slot = {body.pipelined};
    slot.insert(slot.end(), inner.begin(), inner.end());
    return load(queue.name, read.scalar(), slot);
  };
  ExprMap<Expr> done;
  body.store.value = substitute(move_reads(statement.value, boolean(true), move, done), body.store.origin->bindings());
  for (const std::string& copy : stage.copies) {
    const auto cache = std::ranges::find(plan_.stages, copy, &Stage::name);
    if (cache == plan_.stages.end() || !is_cached_ahead(*cache, stage)) continue;
    body.store.value = with_first_index(body.store.value, copy, body.pipelined);
    for (Expr& index : body.store.indices) index = with_first_index(index, copy, body.pipelined);
  }
  resolved.ahead = std::move(ahead);
}

// A cache in a pipeline has one more dimension, for the iteration that it serves.
void Resolver::buffer_ahead(Stage& cache, const Region& region, Resolved& resolved) {
  Stage& owner = plan_.stage(cache.owner, {});
  const Placed& ahead = *resolve(owner).ahead;
  Buffer& buffer = plan_.buffers.at(cache.result);
  buffer.leading.insert(buffer.leading.begin(), variable("#iteration"));
  cache.body.statement.indices.insert(cache.body.statement.indices.begin(), ahead.pipelined);
  resolved.ring_depth = pipelined_loops(ahead, owner.pipeline_where).first;
  resolved.rings[0] = owner.depth;
  const Exprs moving = variables_of(std::span(region.context).subspan(*resolved.ring_depth));
  for (size_t d = 0; d < region.box.size(); ++d) {
    const auto extent = region.demand_facts.highest(region.box[d].hi - region.box[d].lo);
    if (extent && *extent > 0 && mentions_any(region.box[d].lo, moving)) resolved.rings[d + 1] = *extent;
  }
}

void Resolver::add_prefetches(Stage& stage, Resolved& resolved) {
  const Placed& body = *resolved.body;
  for (const PrefetchRequest& request : stage.prefetches) {
    const auto cache = std::ranges::find(plan_.stages, request.buffer, &Stage::result);
    if (cache != plan_.stages.end() && cache->is_copy() && is_cached_ahead(*cache, plan_.stage(cache->owner, {}))) {
      schedule_error(request.buffer + " is already read ahead by a pipeline", request.level.where,
                     "prefetch the array that it copies");
    }
    size_t depth = depth_inside(stage, body, request.level);
    const Expr& var = body.path[depth - 1].var;
    // The reads may have gone to a copy or a queue since; the hint is about the array itself.
    const auto stands_in = [&](const std::string& copy) { return plan_.buffers.at(copy).source == request.buffer; };
    const auto copy = std::ranges::find_if(stage.copies, stands_in);
    Placed reader = body;
    reader.store.value = substitute(stage.body.statement.value, body.store.origin->bindings());
    const auto touched = [&] {
      return box_of(copy != stage.copies.end() ? *copy : request.buffer, {&reader}, depth, Touch::Both);
    };
    Box box = touched();
    if (box.empty() || !std::ranges::all_of(box, [](const Range& range) { return range.lo && range.hi; })) {
      schedule_error(
          fmt::format("{} touches no region of {} that can be known ahead", stage.name, plain_name(request.buffer)),
          request.level.where);
    }
    const int64_t per_line = kCacheLineBytes / bytes_of(plan_.buffers.at(request.buffer).scalar);
    // A long burst of hints stalls as the misses would, so it is spread over the inner loops that touch the region.
    const auto is_burst = [&] {
      Facts outside = plan_.algorithm.signature.facts();
      common_loops({&body}, depth, outside);
      double lines = 1 / static_cast<double>(per_line);
      for (const Range& range : box)
        lines *= static_cast<double>(outside.highest(range.hi - range.lo).value_or(kUnbounded));
      return lines > kLongestBurst;
    };
    const auto moves = [&](const Range& loop) {
      return std::ranges::any_of(box, [&](const Range& range) { return mentions(range.lo, loop.var); });
    };
    const size_t requested = depth;
    while (depth < body.path.size() && plan_.marks[body.path[depth].var].kind == LoopKind::Serial &&
           body.collapses.empty() && !contains(body.store.value, Op::Opaque) && is_affine(inside(body.path)) &&
           is_burst()) {
      ++depth;
      box = touched();
    }
    for (; depth > requested && !moves(body.path[depth - 1]); box = touched()) --depth;
    Facts facts = plan_.algorithm.signature.facts();
    Placed hint{
        .stage = &stage, .store = {request.buffer}, .path = common_loops({&body}, depth, facts), .attached = depth};
    Prefetch prefetch{request.buffer};
    std::vector<For> loops;
    // The iterations of a loop that reads the same region again take some of its rows each.
    const auto spread = std::span(hint.path).subspan(requested);
    auto sharing = std::ranges::find_if_not(spread, moves);
    // Data may reach as far as its type does, but the array does not.
    const Buffer& array = plan_.buffers.at(request.buffer);
    for (size_t d = 0; d < array.extents.size() && array.leading.empty() && !is_affine(inside(body.path)); ++d)
      box[d] = {{}, max(box[d].lo, 0), min(box[d].hi, array.extents[d])};
    const std::vector<int64_t> steps = cells_of_a_line(plan_.storage[request.buffer].layout, box.size(), per_line);
    for (Range range : simplified(box, facts)) {
      const int64_t step = steps[prefetch.indices.size()];
      const int64_t rows = step == 1 && sharing != spread.end() ? facts.highest(range.hi - range.lo).value_or(0) : 0;
      if (const auto turns = rows > 1 ? facts.highest(sharing->hi - sharing->lo) : std::nullopt; turns > 1) {
        const int64_t each = (rows + *turns - 1) / *turns;
        range.lo = range.lo + min((sharing->var - sharing->lo) * each, rows - each);
        range.hi = range.lo + each;
        sharing = spread.end();
      }
      const Expr extent = divide_up(range.hi - range.lo, step);
      auto most = facts.highest(extent);
      if (most > kLongestBurst * kLongestBurst) most.reset();
      const LoopKind kind = most.value_or(kUnbounded) <= kMostUnrolledHints ? LoopKind::Unrolled : LoopKind::Serial;
      loops.push_back({.var = plan_.new_loop("line"),
                       .lo = 0,
                       .hi = most ? *most : extent,
                       .kind = kind,
                       .base = 0,
                       .width = most.value_or(0)});
      prefetch.indices.push_back(substitute(range.lo, var, var + request.distance) + loops.back().var * step);
    }
    hint.hints = only(std::move(prefetch));
    for (; !loops.empty(); loops.pop_back()) {
      loops.back().body = std::move(hint.hints);
      hint.hints = only(std::move(loops.back()));
    }
    resolved.early.push_back(std::move(hint));
  }
}

}  // namespace plait
