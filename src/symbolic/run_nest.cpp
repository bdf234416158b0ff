// A nest of any phase, one iteration at a time. Every access must be inside its array, and no two iterations of a
// parallel loop may touch one element if either writes it.
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/evaluate.h"
#include "ir/exits.h"
#include "symbolic/runs.h"

namespace plait::symbolic {
namespace {

// Storage larger than this is mostly untouched, as under an index from data, and is kept in a table.
constexpr int64_t kLargestDenseBlock = 1 << 16;
constexpr int64_t kLargestBlock = int64_t{1} << 40;

struct Element {
  Term term;
  uint64_t written_at = 0;
  uint64_t read_at = 0;
  bool is_set = false;
  bool is_atomic = false;
};

struct Block {
  const Buffer* buffer = nullptr;
  Shape extents;  // empty once it is flat
  Shape strides;
  int64_t size = 0;
  int64_t row = 0;     // of an argument with gaps, in elements
  int64_t filled = 0;  // how many of those are elements
  std::vector<Code*> corner;
  std::vector<int64_t> folds;
  std::vector<Element> dense;
  std::unordered_map<int64_t, Element> sparse;
};

// A statement with its expressions compiled, in the order of its fields.
struct Action {
  const Stmt* stmt = nullptr;
  size_t slot = 0;
  std::vector<Code*> codes;
  std::vector<Code*> indices;
  Code* checks_count = nullptr;
  std::vector<Code*> iterators;  // of a store, while a witness is looked for
  std::vector<Action> body;
  std::vector<Action> otherwise;
};

class NestRun final : public Evaluator {
 public:
  NestRun(const Nest& nest, const Placement& placement, Watch& watch, Algebra& algebra, int64_t most_steps)
      : Evaluator(algebra, nest.phase == Phase::Scheduled, most_steps),
        nest_(nest),
        placement_(placement),
        watch_(watch),
        run_group_([=, &placement, &watch, &algebra](const Nest& group, Call& call) {
          run_nest(group, placement, watch, algebra, most_steps, call);
        }) {
    for (const auto& [name, buffer] : nest.buffers) {
      slot_of_buffer(name);
      blocks_.emplace_back();
    }
  }

  void run(Call& call) {
    const std::vector<Action> actions = prepare(nest_.body);
    for (const auto& [name, value] : call.scalars) variables_[slot_of_variable(name)].assign(1, value);
    for (const auto& [name, buffer] : nest_.buffers) {
      if (buffer.is_argument()) place(buffer, call.arrays.at(name), placement_.row_gap);
      if (buffer.kind != BufferKind::Table) continue;
      TermArray table;
      for (const Expr& extent : buffer.extents) table.shape.push_back(extent->value);
      std::ranges::transform(buffer.table, std::back_inserter(table.elements), Term::constant);
      place(buffer, table, 0);
    }
    run(actions);
    for (auto& [name, array] : call.arrays) {
      const Block& block = blocks_[slot_of_buffer(name)];
      for (int64_t i = 0; i < std::ssize(array.elements); ++i)
        array.elements[i] = block.dense[offset_of(block, i)].term;
    }
  }

 private:
  std::vector<Action> prepare(const Body& body) {
    std::vector<Action> actions;
    for (const Stmt& stmt : body) {
      Action action{&stmt};
      const auto add = [&](std::vector<Code*>& codes, const Exprs& list) {
        for (const Expr& e : list) codes.push_back(e ? &compile(e) : nullptr);
      };
      if (const auto* loop = stmt.as<For>()) {
        action.slot = slot_of_variable(loop->var->name);
        add(action.codes, {loop->lo, loop->hi, going_of(loop->hi)});
        action.body = prepare(loop->body);
      } else if (const auto* branch = stmt.as<If>()) {
        add(action.codes, {branch->condition});
        action.body = prepare(branch->body);
        action.otherwise = prepare(branch->otherwise);
      } else if (const auto* let = stmt.as<Let>()) {
        action.slot = slot_of_variable(let->var->name);
        add(action.codes, {let->value});
      } else if (const auto* allocate = stmt.as<Allocate>()) {
        action.slot = slot_of_buffer(allocate->name);
        const bool is_scheduled = nest_.phase == Phase::Scheduled;
        const Storage& storage = nest_.storage.at(allocate->name);
        add(action.codes, is_flat() ? Exprs{allocate->elements} : is_scheduled ? storage.extents : allocate->extents);
        add(action.indices, is_scheduled ? storage.corner : Exprs());
        action.body = prepare(allocate->body);
      } else if (const auto* store = stmt.as<Store>()) {
        action.slot = slot_of_buffer(store->buffer);
        add(action.codes, {store->predicate, store->value, store->offsets});
        add(action.indices, store->indices);
        if (watch_.witness != nullptr) add(action.iterators, store->origin->iterators);
        for (size_t i = 0; i < iterations().size(); ++i)
          watch_.named |= is_stage(iterations()[i], *store) ? 1U << i : 0;
      } else if (const auto* check = stmt.as<Assert>()) {
        add(action.codes, {check->condition});
      } else if (const auto* invoke = stmt.as<Invoke>()) {
        for (const auto& [name, value] : invoke->arguments) {
          add(action.codes, {value.is(Op::Load) ? value[0] : value});
          if (value.is(Op::Load)) add(action.indices, invoke->callee->buffers.at(name).extents);
        }
      } else if (stmt.as<Break>() == nullptr) {
        continue;
      }
      for_each_expr(stmt, [&](const Expr& e) {
        if (e && contains(e, Op::Checked)) action.checks_count = &compile(where_checks_count(stmt));
      });
      actions.push_back(std::move(action));
    }
    return actions;
  }

  [[nodiscard]] std::span<const Witness::Iteration> iterations() const {
    return watch_.witness != nullptr ? watch_.witness->iterations : std::span<const Witness::Iteration>();
  }

  static bool is_stage(const Witness::Iteration& iteration, const Store& store) {
    const Statement& statement = store.origin->statement;
    return iteration.stage == (statement.is_start ? "the start of " : "") + plain_name(statement.stage);
  }

  // One bit for each of the witness's iterations that this is.
  unsigned as_iterations(const Store& store, const Action& action) {
    unsigned bits = 0;
    for (size_t i = 0; i < iterations().size(); ++i) {
      const NamedValues& at = iterations()[i].at;
      bool is_it = is_stage(iterations()[i], store);
      for (size_t d = 0; is_it && d < at.size(); ++d)
        is_it = d < action.iterators.size() && index(*action.iterators[d]) == at[d].second;
      bits |= is_it ? 1U << i : 0;
    }
    return bits;
  }

  [[nodiscard]] bool is_watched(const Block& block) const {
    const Buffer* buffer = block.buffer;
    while (watch_.witness != nullptr && plain_name(buffer->name) != watch_.witness->array && !buffer->source.empty())
      buffer = &nest_.buffers.at(buffer->source);
    return watch_.witness != nullptr && plain_name(buffer->name) == watch_.witness->array;
  }

  [[nodiscard]] bool is_flat() const { return nest_.phase >= Phase::Flat; }

  static int64_t offset_of(const Block& block, int64_t position) {
    return block.row == 0 ? position : (position / block.filled * block.row) + (position % block.filled);
  }

  void place(const Buffer& buffer, const TermArray& array, int64_t gap) {
    Block& block = blocks_[slot_of_buffer(buffer.name)] = {.buffer = &buffer, .extents = array.shape};
    const size_t rank = array.shape.size();
    const size_t in_row = buffer.is_complex ? 2 : 1;  // dimensions
    if (rank > in_row && gap > 0) {
      block.filled = array.shape[rank - in_row] * static_cast<int64_t>(in_row);
      block.row = block.filled + (gap * static_cast<int64_t>(in_row));
    }
    block.strides.resize(rank);
    block.size = 1;
    for (size_t d = rank; d-- > 0;) {
      block.strides[d] = block.size;
      block.size = d + in_row == rank && block.row > 0 ? block.row : block.size * array.shape[d];
      variables_[slot_of_variable(fmt::format("{}.stride{}", buffer.name, d))].assign(1,
                                                                                      Term::constant(block.strides[d]));
    }
    block.dense.resize(array.elements.empty() ? 0 : block.size);
    if (array.elements.empty()) block.size = 0;
    for (int64_t i = 0; i < std::ssize(array.elements); ++i)
      block.dense[offset_of(block, i)] = {.term = array.elements[i], .is_set = true};
  }

  void run(const std::vector<Action>& actions) {
    for (const Action& action : actions) {
      checks_count_ = action.checks_count;
      std::visit([&](const auto& node) { run(node, action); }, static_cast<const Stmt::variant&>(*action.stmt));
    }
  }

  void run(const auto& /*hint*/, const Action& /*action*/) {}

  void run(const For& loop, const Action& action) {
    const int64_t lo = index(*action.codes[0]);
    const int64_t hi = index(*action.codes[1]);
    // A GPU's threads also meet in reductions, and its emulator watches those.
    const bool is_parallel = loop.kind == LoopKind::Parallel && loop.binding == Binding::None && loop.members == 1 &&
                             !loop.only_if && (nest_.phase > Phase::Expanded || !in_fusion_);
    const bool is_suspect =
        watch_.witness != nullptr && (loop.kind == LoopKind::Parallel || loop.kind == LoopKind::Vector);
    const bool forks = (is_parallel || is_suspect) && !watch_.only_follows;
    const bool was_in_fusion = std::exchange(in_fusion_, in_fusion_ || loop.members > 1);
    if (forks) forks_.push_back({++clock_, !is_parallel});
    for (int64_t i = lo; i < hi && index(*action.codes[2]) != 0 && leaving_ != loop.var->name; ++i) {
      spend();
      if (forks) forks_.back().iteration_began = ++clock_;
      variables_[action.slot].assign(1, Term::constant(i));
      note_change();
      run(action.body);
    }
    leaving_.clear();
    if (forks) forks_.pop_back();
    in_fusion_ = was_in_fusion;
  }

  void run(const Break& exit, const Action& /*action*/) { leaving_ = exit.loop; }

  void run(const If& /*branch*/, const Action& action) {
    run(index(*action.codes[0]) != 0 ? action.body : action.otherwise);
  }

  void run(const Let& /*let*/, const Action& action) {
    variables_[action.slot] = vector(*action.codes[0]);
    note_change();
  }

  void run(const Assert& check, const Action& action) {
    const auto holds = [](const Term& term) { return term.sample != 0; };
    if (!std::ranges::all_of(vector(*action.codes[0]), holds)) throw Failure{check.message};
  }

  // The group works on copies of the elements that its arguments reach.
  void run(const Invoke& invoke, const Action& action) {
    Call call;
    for (size_t i = 0; const auto& [name, value] : invoke.arguments) call.scalars[name] = scalar(*action.codes[i++]);
    std::map<std::string, std::vector<Element*>> reached;
    auto extent = action.indices.begin();
    for (const auto& [name, value] : invoke.arguments) {
      if (!value.is(Op::Load)) continue;
      TermArray& array = call.arrays[name];
      std::vector<int64_t> offsets = {call.scalars.extract(name).mapped().sample};
      for (size_t d = 0; d < invoke.callee->buffers.at(name).rank(); ++d) {
        const int64_t length = array.shape.emplace_back(std::max<int64_t>(index(**extent++), 0));
        const int64_t stride = call.scalars.extract(fmt::format("{}.stride{}", name, d)).mapped().sample;
        spend(std::min(length, kLargestDenseBlock * kLargestDenseBlock) * std::ssize(offsets));
        for (const int64_t offset : std::exchange(offsets, {})) {
          for (int64_t i = 0; i < length; ++i) offsets.push_back(offset + (i * stride));
        }
      }
      for (const int64_t offset : offsets) {
        Element* element =
            reached[name].emplace_back(&element_at(blocks_[slot_of_buffer(value->name)], offset, "passes"));
        array.elements.push_back(element->is_set ? element->term : junk(value.scalar(), offset));
      }
    }
    run_group_(*invoke.callee, call);
    for (const auto& [name, elements] : reached) {
      for (size_t i = 0; i < elements.size() && invoke.callee->buffers.at(name).is_mutable(); ++i)
        *elements[i] = {.term = call.arrays.at(name).elements[i], .is_set = true};
    }
    note_change();
  }

  void run(const Allocate& allocate, const Action& action) {
    Block block{.buffer = &nest_.buffers.at(allocate.name), .size = 1, .corner = action.indices};
    for (Code* extent : action.codes) {
      const int64_t length = index(*extent);
      if (length < 0 && nest_.phase != Phase::Scheduled)
        throw Fault{"it allocates " + plain_name(allocate.name) + " with a negative size"};
      block.extents.push_back(std::max<int64_t>(length, 0));
    }
    block.strides.resize(block.extents.size());
    for (size_t d = block.extents.size(); d-- > 0;) {
      block.strides[d] = block.size;
      if (__builtin_mul_overflow(block.size, block.extents[d], &block.size) || block.size > kLargestBlock)
        spend(INT64_MAX / 2);
    }
    if (!is_flat()) block.folds = nest_.storage.at(allocate.name).folds;
    if (block.size <= kLargestDenseBlock) block.dense.resize(block.size);
    spend(std::ssize(block.dense) / 16);
    std::swap(block, blocks_[action.slot]);
    note_change();
    run(action.body);
    blocks_[action.slot] = std::move(block);
  }

  void run(const Store& store, const Action& action) {
    Block& block = blocks_[action.slot];
    in_atomic_ = store.atomic ? &block : nullptr;
    std::vector<std::pair<int64_t, Term>>& writes = pending_;
    writes.clear();
    running_ = as_iterations(store, action);
    if (nest_.phase != Phase::Scheduled && !store.value.is(Op::Tree)) vector(*action.codes[1]);
    for (int number = 0; number < store.value.lanes(); ++number) {
      if (lane(*action.codes[0], number).sample == 0) continue;
      const int64_t further = action.codes[2] != nullptr ? lane(*action.codes[2], number).sample : number;
      const std::optional<int64_t> offset = locate(block, action.slot, action.indices);
      if (!offset) fail("writes", block, "at an index that nothing computed");
      writes.emplace_back(*offset + further, store.value.is(Op::Tree) ? tree_step(store, action, *offset)
                                                                      : lane(*action.codes[1], number));
    }
    for (const auto& [offset, term] : writes) {
      Element& element = element_at(block, offset, "writes");
      if (!block.buffer->is_mutable() && !block.buffer->is_internal()) fail("writes", block, "which it may only read");
      const bool is_shared = is_concurrent(block, element.written_at) || is_concurrent(block, element.read_at);
      if (is_shared && !(store.atomic && element.is_atomic)) fail("writes", block, "where another thread is at work");
      element = {term, clock_, element.read_at, true, store.atomic};
    }
    in_atomic_ = nullptr;
    running_ = 0;
    note_change();
  }

  // Until lowering gives a tree_sum its partial sums, they are kept here, and its element holds their total.
  Term tree_step(const Store& store, const Action& action, int64_t offset) {
    const int64_t position = index(*action.codes[1]->args[1]);
    const std::pair key(&action, offset);
    if (position == 0) trees_.erase(key);
    TreeTotal<Term>& tree = trees_.try_emplace(key, new_tree(store.value)).first->second;
    element_at(blocks_[action.slot], offset, "writes").term = tree.partial(position);
    note_change();
    tree.partial(position) = scalar(*action.codes[1]);
    return tree.total();
  }

  [[nodiscard]] bool is_concurrent(const Block& block, uint64_t time) const {
    return std::ranges::any_of(forks_, [&](const Fork& fork) {
      return fork.began < time && time < fork.iteration_began && (!fork.is_for_witness || is_watched(block));
    });
  }

  [[noreturn]] static void fail(const char* verb, const Block& block, const std::string& rest) {
    throw Fault{fmt::format("it {} {} {}", verb, plain_name(block.buffer->name), rest)};
  }

  // Nothing if an index is out of range under a check that does not count there.
  std::optional<int64_t> locate(const Block& block, size_t slot, std::span<Code* const> indices) {
    if (block.buffer == nullptr) throw Fault{"it uses " + buffer_names_[slot] + " outside its allocation"};
    if (is_flat()) return index(*indices[0]);
    if (running_ != 0 && is_watched(block) && watch_.witness->cell.size() <= indices.size() &&
        std::ranges::equal(watch_.witness->cell, indices.last(watch_.witness->cell.size()), {}, {},
                           [this](Code* each) { return index(*each); }))
      watch_.touched |= running_;
    int64_t offset = 0;
    for (size_t d = 0; d < indices.size(); ++d) {
      const Term term = scalar(*indices[d]);
      if (term.is_junk && nest_.phase == Phase::Scheduled) return std::nullopt;
      int64_t at = term.sample;
      if (!block.corner.empty()) at -= index(*block.corner[d]);
      if (!block.folds.empty() && block.folds[d] != 0) at = floor_mod(at, block.folds[d]);
      if (at < 0 || at >= block.extents[d])
        fail("indexes", block, fmt::format("with {} in dimension {}, whose extent is {}", at, d, block.extents[d]));
      offset += at * block.strides[d];
    }
    return offset;
  }

  static Element& element_at(Block& block, int64_t offset, const char* verb) {
    if (offset < 0 || offset >= block.size || (block.row > 0 && offset % block.row >= block.filled))
      fail(verb, block, fmt::format("at offset {}, where it has no element", offset));
    return block.dense.empty() ? block.sparse[offset] : block.dense[offset];
  }

  Term read(Code& code, size_t number) override {
    const Node& node = *code.node;
    Block& block = blocks_[code.slot];
    const bool gathers = node.op == Op::Gather;
    const auto indices = std::span(code.args).first(gathers ? 1 : code.args.size() - 1);
    if (lane(*code.args.back(), number).sample == 0) {
      // A back end works out the address all the same.
      for (Code* each : std::span(code.args).first(code.args.size() - 1)) lane(*each, number);
      return junk(node.scalar, code.slot);
    }
    const auto start = locate(block, code.slot, indices);
    if (!start) return junk(node.scalar, code.slot);
    const int64_t further = gathers ? lane(*code.args[1], number).sample : static_cast<int64_t>(number);
    // A back end may load all of such a table, and pick from that.
    if (gathers && !node.numbers.empty()) {
      if (further < 0 || further >= node.numbers[0])
        fail("looks up", block, "outside the part that it names as a table");
      for (const int64_t end : {*start, *start + node.numbers[0] - 1}) element_at(block, end, "reads");
    }
    Element& element = element_at(block, *start + further, "reads");
    // A vector may take in elements that it does not use, so a race spoils only the value.
    const bool is_atomic = in_atomic_ == &block && element.is_atomic;
    if (watch_.witness != nullptr && is_concurrent(block, element.written_at) && !is_atomic)
      fail("reads", block, "where another thread is at work");
    if (!element.is_set || (is_concurrent(block, element.written_at) && !is_atomic))
      return junk(node.scalar, *start + further);
    if (node.lanes == 1 && in_atomic_ != &block && !is_concurrent(block, element.read_at)) element.read_at = clock_;
    return element.term;
  }

  int64_t field(const Node& node) override {
    if (static_cast<ArrayField>(node.value) != ArrayField::Address) throw Fault{"it reads an array's descriptor"};
    return (int64_t{1} << 20) + (placement_.misalignment * bytes_of(nest_.buffers.at(node.name).scalar));
  }

  struct Fork {
    uint64_t began = 0;
    bool is_for_witness = false;  // other arrays may be reduced along it
    uint64_t iteration_began = 0;
  };

  const Nest& nest_;
  const Placement& placement_;
  Watch& watch_;
  std::function<void(const Nest&, Call&)> run_group_;
  unsigned running_ = 0;
  std::vector<Block> blocks_;
  std::vector<std::pair<int64_t, Term>> pending_;
  std::vector<Fork> forks_;
  uint64_t clock_ = 0;
  const Block* in_atomic_ = nullptr;
  bool in_fusion_ = false;
  std::string leaving_;  // the loop that a Break has ended
  std::map<std::pair<const Action*, int64_t>, TreeTotal<Term>> trees_;
};

}  // namespace

void run_nest(const Nest& nest, const Placement& placement, Watch& watch, Algebra& algebra, int64_t most_steps,
              Call& call) {
  std::optional<Nest> declared;
  if (std::ranges::any_of(nest.buffers, [](const auto& entry) { return !entry.second.declared.empty(); }))
    restore_declared_shapes(declared.emplace(nest));
  NestRun(declared ? *declared : nest, placement, watch, algebra, most_steps).run(call);
}

}  // namespace plait::symbolic
