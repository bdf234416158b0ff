#include "random/schedules.h"

#include <algorithm>
#include <array>

#include "autoschedule/auto.h"
#include "schedule/build_nest.h"
#include "schedule/directives.h"
#include "schedule/groups.h"

namespace plait {
namespace {

using Names = std::vector<std::string>;

Names loops_of(const Stage& stage) {
  Names names;
  for (const Axis& axis : stage.body.axes) names.push_back(axis.name);
  return names;
}

// One step of a schedule: a directive, and often others that are known to interact with it.
class Move {
 public:
  Move(Dice& dice, Plan& plan, Directives& directives, bool for_gpu)
      : dice_(dice), plan_(plan), directives_(directives), for_gpu_(for_gpu) {}

  // Returns whether it added anything.
  bool make() {
    std::vector<const Stage*> stages;
    for (const Stage& stage : plan_.stages) {
      if (is_schedulable(stage)) stages.push_back(&stage);
    }
    if (stages.empty()) return false;
    const size_t before = directives_.size();
    if (dice_.percent(35)) {
      // These suit few stages, so the stage is chosen for the move.
      static constexpr std::array kChoosy = {
          &Move::factor_reduction, &Move::factor_reduction, &Move::atomic,        &Move::clone,      &Move::hoist,
          &Move::privatize,        &Move::fission,          &Move::sink,          &Move::sink,       &Move::join,
          &Move::epilogue,         &Move::isolate,          &Move::tile,          &Move::skew,       &Move::fuse,
          &Move::register_tile,    &Move::register_tile,    &Move::register_tile, &Move::share_lanes};
      const auto move = kChoosy.at(dice_.below(kChoosy.size()));
      dice_.shuffle(stages);
      for (const Stage* stage : stages) {
        stage_ = stage;
        loops_ = loops_of(*stage);
        if (!loops_.empty()) (this->*move)();
        if (directives_.size() > before) return true;
      }
    }
    stage_ = dice_.pick(stages);
    loops_ = loops_of(*stage_);
    const int choice = dice_.between(0, 99);
    if (is_let() && choice < (stage_->compute ? 5 : 45)) {
      place();
    } else if (plan_.buffers.at(stage_->buffer()).is_internal() && choice >= 75) {
      lay_out(stage_->name, plan_.storage[stage_->buffer()].layout);
    } else if (for_gpu_ && !loops_.empty() && dice_.percent(45)) {
      bind();
    } else if (!loops_.empty()) {
      static constexpr std::array kMoves = {
          &Move::split,      &Move::split,       &Move::tile,     &Move::fuse,      &Move::reorder,   &Move::reorder,
          &Move::skew,       &Move::reverse,     &Move::join,     &Move::vectorize, &Move::vectorize, &Move::vectorize,
          &Move::vectorize,  &Move::unroll,      &Move::parallel, &Move::parallel,  &Move::pipeline,  &Move::prefetch,
          &Move::cache_read, &Move::cache_write, &Move::epilogue};
      (this->*kMoves.at(dice_.below(kMoves.size())))();
    }
    return directives_.size() > before;
  }

 private:
  static bool is_schedulable(const Stage& stage) { return stage.name == plain_name(stage.name) && !stage.inlined; }
  [[nodiscard]] bool is_let() const {
    return stage_->owner.empty() && plan_.buffers.at(stage_->buffer()).kind == BufferKind::Let;
  }

  void add_to(const std::string& stage, const std::string& name, const std::vector<Directive::Value>& values = {}) {
    if (for_gpu_ && name == "parallel")
      return add_to(stage, "bind", {values[0], dice_.percent(40) ? block() : thread()});
    Directive& directive = directives_.emplace_back(Directive{.stage = stage, .name = name});
    for (const Directive::Value& value : values) directive.arguments.push_back({value});
    if (name == "parallel" && dice_.percent(50)) directive.arguments.push_back({"if_apart"});
  }
  void add(const std::string& name, const std::vector<Directive::Value>& values = {}) {
    add_to(stage_->name, name, values);
  }
  std::string fresh(const std::string& prefix) { return prefix + std::to_string(directives_.size()); }
  std::string loop() { return dice_.pick(loops_); }
  std::string inner_loop() { return dice_.percent(75) ? loops_.back() : loop(); }
  int64_t factor() { return dice_.pick({1, 2, 2, 3, 3, 4, 4, 5, 8, 8, 16, 32}); }
  int64_t lanes() { return dice_.pick({2, 3, 4, 4, 4, 8, 8, 16, 16, 32, 64}); }
  std::string block() { return dice_.pick({"block_x", "block_x", "block_y", "block_z"}); }
  std::string thread() { return dice_.pick({"thread_x", "thread_x", "thread_y", "thread_z", "threads", "threads"}); }
  std::string tail() { return dice_.pick({"guard", "guard", "guard", "shift_inwards", "shift_inwards", "round_up"}); }

  // The stages that read `producer`, directly or through inlined lets.
  std::vector<const Stage*> readers_of(const Stage& producer) {
    std::vector<const Stage*> readers;
    for (const Stage& other : plan_.stages) {
      if (&other == &producer || other.is_copy() || !reads(other.body.statement.value, producer.buffer())) continue;
      for (const Stage* reader : other.inlined ? readers_of(other) : std::vector{&other}) {
        if (is_schedulable(*reader) && !reader->body.axes.empty()) readers.push_back(reader);
      }
    }
    return readers;
  }

  // An array that the stage reads, or nothing.
  const Buffer* operand() {
    const std::vector<Read> all = reads_in(stage_->body.statement.value);
    return all.empty() ? nullptr : &plan_.buffers.at(dice_.pick(all).load->name);
  }

  void mark_parts(const std::string& outer, const std::string& inner) {
    if (dice_.percent(40)) add(dice_.pick({"vectorize", "vectorize", "unroll"}), {inner});
    if (dice_.percent(20)) add("parallel", {outer});
  }

  void split_loop(const std::string& whole) {
    const std::string outer = dice_.percent(50) ? whole : fresh("o");
    const std::string inner = fresh("n");
    add("split", {whole, outer, inner, factor(), tail()});
    mark_parts(outer, inner);
  }
  void split() { split_loop(loop()); }

  void tile() {
    if (loops_.size() < 2) return;
    const size_t first = dice_.below(loops_.size() - 1);
    const Names made = {fresh("ao"), fresh("bo"), fresh("ai"), fresh("bi")};
    add("tile", {loops_[first], loops_[first + 1], made[0], made[1], made[2], made[3], factor(), factor(), tail()});
    mark_parts(made[0], made[3]);
  }

  // Two loops' inner parts go innermost, as copies and lanes.
  void register_tile() {
    if (loops_.size() < 2) return;
    Names order = loops_;
    if (dice_.percent(40)) dice_.shuffle(order);
    const Names inner = {fresh("ai"), fresh("bi")};
    const bool rows_have_lanes = dice_.percent(30);
    add("split", {order[0], order[0], inner[0], rows_have_lanes ? lanes() : dice_.pick({2, 3, 4})});
    add("split", {order[1], order[1], inner[1], rows_have_lanes ? dice_.pick({2, 4, 8}) : lanes()});
    order.insert(order.end(), {inner[rows_have_lanes ? 1 : 0], inner[rows_have_lanes ? 0 : 1]});
    add("reorder", {order.begin(), order.end()});
    add("unroll", {order[order.size() - 2]});
    add("vectorize", {order.back()});
    if (order.size() > 4 && dice_.percent(40)) add("unroll", {order[order.size() - 3], int64_t{dice_.pick({2, 4})}});
  }

  // Pixels and their channels.
  void share_lanes() {
    if (loops_.size() < 2) return;
    add("vectorize", {loops_[loops_.size() - 2], lanes()});
    add(dice_.pick({"vectorize", "vectorize", "unroll"}), {loops_.back()});
  }

  void fuse() {
    if (loops_.size() < 2) return;
    const size_t first = dice_.below(loops_.size() - 1);
    const std::string fused = fresh("u");
    add("fuse", {loops_[first], loops_[first + 1], fused});
    if (dice_.percent(40)) return split_loop(fused);
    if (dice_.percent(40)) add("parallel", {fused});
  }

  void reorder() {
    Names order = loops_;
    dice_.shuffle(order);
    if (order.size() > 2 && dice_.percent(50)) order.resize(2);
    if (order.size() > 1) add("reorder", {order.begin(), order.end()});
  }

  void skew() {
    Names order = loops_;
    dice_.shuffle(order);
    if (order.size() < 2) return;
    add("skew", {order[0], order[1], int64_t{dice_.pick({1, 1, 2, -1})}});
    if (dice_.percent(50)) add("reorder", {order[0], order[1]});
  }

  void reverse() { add("reverse", {loop()}); }
  void isolate() {
    const std::vector<Axis>& axes = stage_->body.axes;
    const size_t inner = dice_.below(axes.size());
    if (inner > 0) add("isolate", {axes[inner].name, axes[dice_.below(inner)].name, fresh("side")});
  }
  void fission() {
    const Axis axis = dice_.pick(stage_->body.axes);
    if (plan_.stages_in(axis.var).size() > 1) add("fission", {axis.name});
  }

  void sink() {
    for (const Stage& other : plan_.stages) {
      const auto own = std::ranges::mismatch(other.body.axes, stage_->body.axes, {}, &Axis::var, &Axis::var).in1;
      const bool is_neighbour = own != other.body.axes.begin() && own != other.body.axes.end();
      if (is_neighbour && is_schedulable(other) && dice_.percent(70)) return add("sink", {other.name, own->name});
    }
  }

  void join() {
    std::vector<const Stage*> earlier;
    for (const Stage& other : plan_.stages) {
      if (other.rank < stage_->rank && is_schedulable(other) && !other.body.axes.empty()) earlier.push_back(&other);
    }
    if (!earlier.empty()) {
      const Stage& other = *(dice_.percent(70) ? earlier.back() : dice_.pick(earlier));
      const size_t depth = dice_.below(std::min(other.body.axes.size(), loops_.size()));
      add("compute_with", {other.name, other.body.axes[depth].name});
    }
    if (dice_.percent(60)) add("shift", {dice_.percent(70) ? loops_[0] : loop(), int64_t{dice_.between(-1, 5)}});
  }

  void vectorize() { dice_.percent(85) ? add("vectorize", {inner_loop(), lanes()}) : add("vectorize", {inner_loop()}); }
  void unroll() { dice_.percent(70) ? add("unroll", {loop(), int64_t{dice_.between(2, 3)}}) : add("unroll", {loop()}); }
  void parallel() { add("parallel", {dice_.percent(60) ? loops_[0] : loop()}); }

  void bind() {
    if (stage_->compute || dice_.percent(30)) return add("bind", {inner_loop(), thread()});
    const std::string whole = loop();
    const std::string outer = fresh("o");
    add("split", {whole, outer, whole, int64_t{dice_.pick({2, 3, 4, 8, 32, 40, 96})}});
    if (dice_.percent(75)) add("bind", {outer, block()});
    if (dice_.percent(25)) add("vectorize", {whole, int64_t{dice_.pick({2, 4})}});
    add("bind", {whole, thread()});
  }

  // Sometimes a block's threads fill a stage together.
  void share(const std::string& name, const std::string& along) {
    if (!for_gpu_ || dice_.percent(30)) return;
    if (dice_.percent(60)) add_to(name, "store_in", {dice_.pick({"shared", "shared", "shared", "register"})});
    if (dice_.percent(15)) add_to(name, "swizzle_storage", {int64_t{dice_.pick({1, 2, 4})}});
    if (dice_.percent(25)) add_to(name, "vectorize", {along, int64_t{dice_.pick({2, 4})}});
    add_to(name, "bind", {along, thread()});
  }

  void pipeline() {
    const std::string along = loop();
    if (dice_.percent(50)) cache_read_at(along);
    add("pipeline", {along, int64_t{dice_.between(1, 4)}});
    if (dice_.percent(25)) add("unroll", {along, int64_t{2}});
  }

  void prefetch() {
    if (const Buffer* array = operand()) add("prefetch", {plain_name(array->name), loop(), factor()});
  }

  void dress_copy(const std::string& name, size_t rank) {
    std::vector<StoredDimension> layout;
    for (size_t d = 0; d < rank; ++d) layout.push_back({"d" + std::to_string(d)});
    if (dice_.percent(40)) lay_out(name, layout);
  }

  void cache_read_at(const std::string& level) {
    const Buffer* array = operand();
    if (array == nullptr) return;
    const std::string name = fresh("copy");
    add("cache_read", {plain_name(array->name), name, level});
    if (dice_.percent(15)) directives_.back().arguments.push_back({loop()});
    if (level != loops_[0] && dice_.percent(15)) add_to(name, "store_at", {stage_->name, loops_[0]});
    dress_copy(name, array->dimensions.size());
    if (!array->dimensions.empty()) share(name, "d" + std::to_string(array->dimensions.size() - 1));
  }
  void cache_read() { cache_read_at(loop()); }

  void cache_write() {
    const std::string name = fresh("tile");
    add("cache_write", {name, loop()});
    dress_copy(name, plan_.buffers.at(stage_->buffer()).dimensions.size());
  }

  // The loops that do not choose a cell of a reorderable reduction.
  [[nodiscard]] Names reduced_loops() const {
    const Part& body = stage_->body;
    Names names;
    for (const Axis& axis : body.statement.reorderable ? body.axes : std::vector<Axis>()) {
      const auto moves = [&](const Expr& index) { return body.depends_on(index, axis.var); };
      if (std::ranges::none_of(substitute(body.statement.indices, body.bindings()), moves)) names.push_back(axis.name);
    }
    return names;
  }

  void atomic() {
    const Names reduced = reduced_loops();
    if (reduced.empty()) return;
    const std::string along = dice_.percent(80) ? dice_.pick(reduced) : loop();
    add("atomic");
    dice_.percent(70) ? add("parallel", {along}) : add("vectorize", {along, lanes()});
  }

  void factor_reduction() {
    const Names reduced = reduced_loops();
    if (reduced.empty()) return;
    std::string along = dice_.pick(reduced);
    if (dice_.percent(60)) {
      const Names parts = {fresh("o"), fresh("n")};
      add("split", {along, parts[0], parts[1], factor()});
      along = dice_.pick(parts);
    }
    const std::string name = fresh("part");
    add("rfactor", {along, name});
    if (dice_.percent(25)) add_to(name, "compute_at", {stage_->name, dice_.percent(70) ? loops_[0] : along});
    if (dice_.percent(30))
      add_to(name, "parallel", {along});
    else if (dice_.percent(40))
      add_to(name, "vectorize", {along, lanes()});
  }

  // Gives each thread or lane a var of its own.
  void privatize() {
    if (plan_.buffers.at(stage_->buffer()).kind != BufferKind::Var) return;
    std::string along = inner_loop();
    if (dice_.percent(60)) {
      add("vectorize", {along, lanes()});
      along += "_lane";
    }
    add("store_at", {stage_->name, along});
  }

  void clone() {
    const std::vector<const Stage*> readers = readers_of(*stage_);
    if (!is_let() || readers.empty()) return;
    const Stage& reader = *dice_.pick(readers);
    const std::string name = fresh("clone");
    add("clone_in", {reader.name, name});
    if (dice_.percent(20)) return add_to(name, "inline");
    if (dice_.percent(70)) add_to(name, "compute_at", {reader.name, dice_.pick(loops_of(reader))});
  }

  void hoist() {
    const std::vector<const Stage*> readers = readers_of(*stage_);
    const Names levels = is_let() && !readers.empty() ? loops_of(*readers.back()) : Names();
    if (levels.size() < 2) return;
    const size_t depth = 1 + dice_.below(levels.size() - 1);
    add("compute_at", {readers.back()->name, levels[depth]});
    if (dice_.percent(30)) add("store_at", {readers.back()->name, levels[depth - 1]});
    add("hoist_storage", {readers.back()->name, levels[dice_.below(depth)]});
  }

  void epilogue() {
    const std::vector<const Stage*> readers = readers_of(*stage_);
    if (!readers.empty()) add_to(dice_.pick(readers)->name, "compute_at", {stage_->name, loop()});
  }

  void place() {
    const std::vector<const Stage*> readers = readers_of(*stage_);
    if (dice_.percent(20)) return add("inline");
    if (readers.empty() || dice_.percent(12)) return add("compute_root");
    const Stage* host = dice_.pick(readers);
    std::string name = stage_->name;
    if (dice_.percent(readers.size() > 1 ? 60 : 5)) {
      name = fresh("clone");
      add("clone_in", {host->name, name});
    }
    if (host->compute && !host->compute->stage.empty() && dice_.percent(50))
      host = &plan_.stage(host->compute->stage, {});
    const Names levels = loops_of(*host);
    if (levels.empty()) return;
    const size_t depth = dice_.below(levels.size());
    add_to(name, "compute_at", {host->name, levels[depth]});
    const bool slides = dice_.percent(50);
    if (slides)
      depth == 0 || dice_.percent(40) ? add_to(name, "store_root")
                                      : add_to(name, "store_at", {host->name, levels[dice_.below(depth)]});
    if (!slides && depth > 0 && dice_.percent(40))
      add_to(name, "hoist_storage", {host->name, levels[dice_.below(depth)]});
    if (dice_.percent(35)) lay_out(name, plan_.storage[stage_->buffer()].layout);
    if (!loops_.empty()) share(name, loops_.back());
    if (!loops_.empty() && dice_.percent(30)) add_to(name, "vectorize", {inner_loop(), lanes()});
  }

  void lay_out(const std::string& name, std::vector<StoredDimension> layout) {
    const int choice = dice_.between(0, 11);
    if (choice == 0 && !loops_.empty()) return add_to(name, "store_at", {stage_->name, loop()});
    if (layout.empty() || choice <= 2) return add_to(name, "store_in", {dice_.pick({"register", "stack", "heap"})});
    dice_.shuffle(layout);
    if (choice <= 6) add_to(name, "fold_storage", {layout[0].name, int64_t{dice_.pick({1, 2, 3, 4, 5, 6, 8, 16})}});
    if (choice == 4 || choice == 7 || choice == 10) add_to(name, "align_storage", {layout[0].name, lanes()});
    if (choice == 6 || choice == 8 || choice == 9) {
      layout.push_back({fresh("major")});
      add_to(name, "split_storage", {layout[0].name, layout.back().name, layout[0].name, factor()});
    }
    if (layout.size() > 1 && (choice == 5 || choice >= 9))
      add_to(name, "reorder_storage", {layout[0].name, layout[1].name});
  }

  Dice& dice_;
  Plan& plan_;
  Directives& directives_;
  bool for_gpu_;
  const Stage* stage_ = nullptr;
  Names loops_;
};

}  // namespace

Directives random_schedule(Dice& dice, const Algorithm& algorithm, Directives directives, bool for_gpu,
                           const std::function<bool(const Directives&)>& accepts) {
  int moves = dice.between(4, 8);
  Directives normalizing = {{.stage = algorithm.signature.name, .name = "normalize"}};
  if (dice.percent(50)) normalizing[0].arguments.push_back({int64_t{dice.between(2, 3)}});
  if (dice.percent(35) && accepts(normalizing)) directives = normalizing;
  const auto normal = normal_form_for(algorithm, directives);
  for (int tries = 0; moves > 0 && tries < 20; ++tries) {
    Plan plan(normal ? *normal : algorithm, directives);
    for (const Directive& directive : directives) apply_directive(plan, directive);
    Directives longer = directives;
    if (!Move(dice, plan, longer, for_gpu).make() || !accepts(longer)) continue;
    directives = std::move(longer);
    --moves;
  }
  return directives;
}

Directives varied_automatic_schedule(Dice& dice, const Algorithm& algorithm, const Target& target,
                                     const std::function<bool(const Directives&)>& accepts) {
  Problem problem(form_to_schedule(algorithm), target, {dice.pick({24, 256, 1024, 1024, 4096})});
  Choices choices;
  for (const Knob& knob : propose(problem, {}).knobs) {
    if (dice.percent(40)) choices[knob.name] = dice.pick(knob.values);
  }
  Directives directives = propose(problem, choices).directives;
  if (!accepts(directives)) return {};
  for (int changes = directives.empty() ? 0 : dice.between(0, 3); changes > 0; --changes) {
    Directives changed = directives;
    for (Directive& directive : changed) {
      auto* number = directive.arguments.empty() ? nullptr : std::get_if<int64_t>(&directive.arguments.back().value);
      if (number == nullptr || !dice.percent(30)) continue;
      *number = std::max<int64_t>(
          dice.pick<int64_t>({*number / 2, *number / 4, *number * 2, *number - 1, *number + 1, 3, 4, 8, 16}), 1);
    }
    if (accepts(changed)) directives = std::move(changed);
  }
  return directives;
}

Directives random_groups(Dice& dice, const Algorithm& algorithm, const Accepts& accepts,
                         const std::function<Directives(const Algorithm&, const Accepts&)>& draw) {
  Boundaries boundaries(algorithm);
  std::vector<size_t> starts;
  const std::vector<Statement>& all = algorithm.statements;
  for (size_t position = 1; position < all.size(); ++position) {
    const std::string& stage = all[position].stage;
    const auto is_namesake = [&](const Statement& other) { return other.stage == stage && !other.has_start; };
    if (stage == plain_name(stage) && std::ranges::count_if(all, is_namesake) == 1 &&
        boundaries.obstacle_at(position).empty() && dice.percent(70))
      starts.push_back(position);
  }
  Graph graph = cut_into_groups(boundaries, starts);
  for (const size_t i : graph.distinct()) {
    const auto with = [&](const Directives& own) {
      graph.groups[i].directives = own;
      return directives_of(graph);
    };
    with(draw(standalone(graph.groups[i]), [&](const Directives& own) { return accepts(with(own)); }));
  }
  return directives_of(graph);
}

}  // namespace plait
