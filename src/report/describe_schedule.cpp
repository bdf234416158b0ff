#include <algorithm>
#include <set>

#include "ir/index.h"
#include "ir/print.h"
#include "report/describe.h"
#include "schedule/plan.h"

namespace plait {
namespace {

// Up to this stride, lanes are filled by whole loads and a few shuffles.
constexpr int64_t kWidestInterleaving = 4;

using Loops = std::vector<const For*>;

struct LaneCounts {
  int64_t masked = 0;
  int64_t gathers = 0;
  int64_t scatters = 0;
};

// What only lowering decides. A store that it made counts for the next that stands for a stage.
struct Lowered {
  explicit Lowered(const Nest& nest) {
    LaneCounts pending;
    std::string stage;
    walk(nest.body, [&](const Stmt& stmt) {
      if (const auto* allocate = stmt.as<Allocate>()) memories[allocate->name] = allocate->memory;
      for_each_expr(stmt, [&](const Expr& e) { count_reads(e, pending); });
      const auto* store = stmt.as<Store>();
      if (store == nullptr) return;
      pending.masked += store->value.lanes() > 1 && !is_true(store->predicate) ? 1 : 0;
      pending.scatters += store->offsets ? 1 : 0;
      if (store->origin) settle(stage = plain_name(store->origin->statement.stage), pending);
    });
    settle(stage, pending);
  }

  // Those in the arena have lost their names.
  [[nodiscard]] Memory memory_of(const Allocate& allocate) const {
    const auto found = memories.find(allocate.name);
    return found != memories.end() ? found->second : allocate.memory == Memory::Auto ? Memory::Heap : allocate.memory;
  }

  static void count_reads(const Expr& e, LaneCounts& counts) {
    if (!e) return;
    visit(e, [&](const Expr& node) {
      const bool reads_lanes = node.is(Op::Gather) || (node.is(Op::Load) && node.lanes() > 1);
      counts.masked += reads_lanes && !is_true(node->args.back()) ? 1 : 0;
      const auto is_cell = [](const Expr& source) { return source.is(Op::Load) && source.lanes() == 1; };
      const bool is_lane_by_lane =
          node.is(Op::Shuffle) && node->args.size() > 1 && std::ranges::all_of(node->args, is_cell);
      counts.gathers += node.is(Op::Gather) || is_lane_by_lane ? 1 : 0;
      return true;
    });
  }

  void settle(const std::string& stage, LaneCounts& pending) {
    LaneCounts& total = lanes[stage];
    total = {total.masked + pending.masked, total.gathers + pending.gathers, total.scatters + pending.scatters};
    pending = {};
  }

  std::map<std::string, LaneCounts> lanes;
  std::map<std::string, Memory> memories;
};

// The copies or lanes that the loops of one kind make together, with the innermost one's name.
std::pair<int64_t, std::string> spread(const Loops& loops, LoopKind kind) {
  std::pair<int64_t, std::string> result(1, "");
  for (size_t i = 0; i < loops.size(); i += loops[i]->members) {
    const For& loop = *loops[i];
    if (loop.pieces.empty() && loop.kind == kind)
      result = {result.first * std::max<int64_t>(loop.width, 1), plain_name(loop.var->name)};
    for (size_t n = 0; n < loop.pieces.size(); ++n) {
      const FusedPiece& piece = loop.pieces[n];
      if (piece.kind == kind)
        result = {result.first * (n > 0 ? loop.pieces[n - 1].stride / piece.stride : 1), plain_name(piece.var->name)};
    }
  }
  return result;
}

class Describer {
 public:
  Describer(const AppliedSchedule& schedule, bool detailed) : it_(schedule), nest_(schedule.nest), detailed_(detailed) {
    if (schedule.lowered != nullptr) lowered_.emplace(*schedule.lowered);
    for (const Directive& directive : schedule.directives) {
      if (directive.name == "pipeline") pipelines_[qualified(directive.instance, directive.stage)] = &directive;
    }
    for (const Instance& instance : schedule.algorithm.instances) parts_[instance.name];
  }

  Json run() {
    scan(nest_.body);
    for (const auto& [name, statement] : nest_.inlined) part_of(name).inlined.emplace_back(plain_name(name));
    for (const auto& [name, value] : it_.params)
      part_of(name).params.emplace_back(name.substr(name.rfind('.') + 1), value);
    Json::List instances;
    for (const Instance& instance : it_.algorithm.instances) {
      Part& part = parts_.at(instance.name);
      instances.emplace_back(Json::Object{{"instance", instance.name},
                                          {"kernel", instance.kernel},
                                          {"params", std::move(part.params)},
                                          {"stages", std::move(part.stages)},
                                          {"inlined", std::move(part.inlined)},
                                          {"allocations", std::move(part.allocations)}});
    }
    return instances;
  }

 private:
  struct Part {
    Json::Object params;
    Json::List stages;
    Json::List inlined;
    Json::List allocations;
  };

  Part& part_of(const std::string& name) {
    const std::string plain = plain_name(name);
    const size_t dot = plain.rfind('.');
    const auto found = parts_.find(dot == std::string::npos ? "" : plain.substr(0, dot));
    return found != parts_.end() ? found->second : parts_.at("");
  }

  void scan(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* store = stmt.as<Store>()) add_stage(*store);
      if (const auto* allocate = stmt.as<Allocate>()) add_allocation(*allocate);
      if (stmt.as<For>() != nullptr) loops_.push_back(stmt.as<For>());
      for_each_body(stmt, [&](const Body& inner) { scan(inner); });
      if (stmt.as<For>() != nullptr) loops_.pop_back();
    }
  }

  [[nodiscard]] Expr elements_of(const std::string& buffer) const {
    Expr elements = 1;
    for (const Expr& extent : nest_.storage.at(buffer).extents) elements = elements * extent;
    return elements;
  }

  void add_allocation(const Allocate& allocate) {
    const Storage& storage = nest_.storage.at(allocate.name);
    const Buffer& buffer = nest_.buffers.at(allocate.name);
    Json::List extents;
    Json::Object folds;
    for (size_t d = 0; d < storage.extents.size(); ++d) {
      extents.emplace_back(to_string(storage.extents[d]));
      const size_t leading = buffer.leading.size();
      const std::string name = d < leading ? "" : buffer.dimensions[d - leading];
      if (storage.folds[d] != 0) folds.emplace_back(name.empty() ? "d" + std::to_string(d) : name, storage.folds[d]);
    }
    const char* kind = buffer.kind == BufferKind::Let     ? "let"
                       : buffer.kind == BufferKind::Var   ? "var"
                       : buffer.kind == BufferKind::Queue ? "queue"
                                                          : "copy";
    Json::Object fields = {{"array", plain_name(allocate.name)},
                           {"kind", kind},
                           {"type", std::string(to_string(allocate.scalar))},
                           {"extents", extents},
                           {"folds", folds}};
    if (const auto bytes = (elements_of(allocate.name) * bytes_of(allocate.scalar)).integer(); bytes >= 0)
      fields.emplace_back("bytes", *bytes);
    const Memory memory = lowered_ ? lowered_->memory_of(allocate) : allocate.memory;
    if (memory != Memory::Auto) fields.emplace_back("memory", std::string(to_string(memory)));
    if (!loops_.empty()) fields.emplace_back("inside", plain_name(loops_.back()->var->name));
    part_of(allocate.name).allocations.emplace_back(std::move(fields));
  }

  // Whether neighbouring lanes of `lane` lie far apart in memory, by a stride that data does not choose.
  [[nodiscard]] bool is_strided(const Expr& access, const Expr& lane) const {
    const Exprs cell = indices_of(access);
    const auto storage = nest_.storage.find(access->name);
    const bool has_layout = storage != nest_.storage.end() && !storage->second.layout.empty();
    const size_t dense = has_layout ? storage->second.layout.back().dimension : cell.size() - 1;
    if (std::ranges::any_of(cell, [](const Expr& index) { return contains(index, Op::Load); })) return false;
    for (size_t d = 0; d < cell.size(); ++d) {
      if (!mentions(cell[d], lane)) continue;
      const int64_t step = std::abs(factor_of(cell[d], lane).value_or(1));
      if (d == dense ? step > kWidestInterleaving : !is_nearly_dense(access->name, d, step)) return true;
    }
    return false;
  }

  // The channels of an image: the dimensions after `dimension` are few enough to be interleaved.
  [[nodiscard]] bool is_nearly_dense(const std::string& name, size_t dimension, int64_t step) const {
    const Buffer& buffer = nest_.buffers.at(name);
    const Exprs& extents = nest_.storage.contains(name) ? nest_.storage.at(name).extents : buffer.extents;
    return dimension + 2 == extents.size() && step == 1 &&
           extents.back().integer().value_or(kLargestSize) <= kWidestInterleaving;
  }

  [[nodiscard]] Json strided_arrays(const Store& store) const {
    std::set<std::string> names;
    const auto lanes = std::ranges::find(loops_.rbegin(), loops_.rend(), LoopKind::Vector, &For::kind);
    if (lanes == loops_.rend()) return Json::List();
    Exprs accesses = {load(store.buffer, store.value.scalar(), store.indices)};
    for (const Read& read : reads_in(store.value)) accesses.push_back(read.load);
    for (const Expr& access : accesses) {
      if (is_strided(access, (*lanes)->var)) names.insert(plain_name(access->name));
    }
    return Json::List(names.begin(), names.end());
  }

  [[nodiscard]] Json pipeline(const Directive& directive, const Store& store) const {
    Json::Object fields;
    for (const Directive::Argument& argument : directive.arguments) {
      const bool is_depth = std::holds_alternative<int64_t>(argument.value);
      fields.emplace_back(is_depth ? "depth" : "loop",
                          std::visit([](const auto& held) { return Json(held); }, argument.value));
    }
    std::set<std::string> queues;
    for (const Read& read : reads_in(store.value)) {
      const Buffer& buffer = nest_.buffers.at(read.load->name);
      if (buffer.kind == BufferKind::Queue || (!buffer.leading.empty() && buffer.leading[0]->name == "#iteration"))
        queues.insert(buffer.name);
    }
    Expr values = 0;
    for (const std::string& queue : queues) values = values + elements_of(queue);
    if (values.integer() >= 0) fields.emplace_back("queued_values", *values.integer());
    return fields;
  }

  void add_stage(const Store& store) {
    const Statement& statement = store.origin->statement;
    const std::string name = plain_name(statement.stage);
    if (statement.is_start || store.origin->role == Role::ReadAhead || !described_.insert(statement.stage).second)
      return;
    const auto [width, lanes] = spread(loops_, LoopKind::Vector);
    Json::Object fields = {{"stage", name},
                           {"type", std::string(to_string(store.value.scalar()))},
                           {"unroll", spread(loops_, LoopKind::Unrolled).first},
                           {"vector_width", width}};
    if (!lanes.empty()) fields.insert(fields.end(), {{"vector_loop", lanes}, {"strided", strided_arrays(store)}});
    if (const std::string threads = spread(loops_, LoopKind::Parallel).second; !threads.empty())
      fields.emplace_back("parallel_loop", threads);
    Json::Object bound;
    for (const For* loop : loops_) {
      const std::string part(to_string(loop->binding));
      if (loop->binding != Binding::None && std::ranges::count(bound, part, &Json::Object::value_type::first) == 0)
        bound.emplace_back(part, plain_name(loop->var->name));
    }
    if (!bound.empty()) fields.emplace_back("bound", std::move(bound));
    if (pipelines_.contains(statement.stage))
      fields.emplace_back("pipeline", pipeline(*pipelines_.at(statement.stage), store));
    if (lowered_ && lowered_->lanes.contains(name)) {
      const LaneCounts& counts = lowered_->lanes.at(name);
      fields.emplace_back(
          "static",
          Json::Object{{"masked", counts.masked}, {"gathers", counts.gathers}, {"scatters", counts.scatters}});
    }
    if (detailed_) {
      Json::List loops;
      for (const For* loop : loops_) {
        loops.emplace_back(
            Json::Object{{"loop", plain_name(loop->var->name)},
                         {"kind", loop->kind == LoopKind::Serial ? "serial" : std::string(to_string(loop->kind))},
                         {"from", to_string(loop->lo)},
                         {"to", to_string(loop->hi)}});
      }
      fields.emplace_back("loops", std::move(loops));
    }
    part_of(name).stages.emplace_back(std::move(fields));
  }

  const AppliedSchedule& it_;
  const Nest& nest_;
  bool detailed_;
  std::optional<Lowered> lowered_;
  std::map<std::string, const Directive*> pipelines_;
  std::map<std::string, Part> parts_;
  std::set<std::string> described_;
  Loops loops_;
};

}  // namespace

Json describe_instances(const AppliedSchedule& schedule, bool detailed) { return Describer(schedule, detailed).run(); }

}  // namespace plait
