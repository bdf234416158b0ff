// A stack of equal layers becomes a loop over them, which is then scheduled, proved and compiled once. They may differ
// in constant indices that rise evenly, as they do where all weights lie in one array.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

// Fewer are better off fused.
constexpr size_t kFewestLayers = 6;
constexpr size_t kMostStatementsInLayer = 48;

Exprs loads_in(const Expr& whole) {
  Exprs loads;
  visit(whole, [&](const Expr& e) { return e.is(Op::Load) ? (loads.push_back(e), false) : contains(e, Op::Load); });
  return loads;
}

// A statement that defines all of its array at once, without its own names.
struct Definition {
  Expr value;
  Expr domain;
  Expr shape;  // the value without its arrays and their indices
};

Definition definition_in(const Form& form, const Statement& s) {
  const Exprs point = variables_of(s.loops);
  const auto is_writer = [&](const Statement& other) { return other.buffer == s.buffer; };
  if (s.outer > 0 || s.indices != point || !is_true(s.condition) || !s.helper.empty() || form.is_risky(s) ||
      contains(s.value, Op::Opaque) || reads(s.value, s.buffer) ||
      std::ranges::count_if(form.statements(), is_writer) > 1)
    return {};
  const Expr value = anonymous(s.value, point);
  ExprMap<Expr> blanks;
  for (const Expr& read : loads_in(value))
    blanks[read] = variable("#load" + std::to_string(blanks.size()), read.scalar());
  return {value, anonymous(form.domain(s), point), substitute(value, blanks)};
}

class Stack {
 public:
  Stack(Form& form, const std::vector<Definition>& definitions, size_t first, size_t period)
      : form_(form),
        all_(form.statements()),
        definitions_(definitions),
        first_(first),
        period_(period),
        counter_(variable(form.unique("layer"))) {}

  // `most` layers have one shape.
  bool roll(size_t most) {
    for (size_t k = 0; k < period_; ++k) {
      if (!generalize(k)) return false;
    }
    while (count_ < most && matches(count_)) ++count_;
    if (count_ < kFewestLayers || !find_carried()) return false;
    Statements made = rolled();
    all_.insert(
        all_.erase(all_.begin() + static_cast<ptrdiff_t>(first_), all_.begin() + static_cast<ptrdiff_t>(at(count_, 0))),
        made.begin(), made.end());
    form_.tidy();
    return true;
  }

 private:
  // What a read of the second layer stands for.
  struct Use {
    Expr read;
    Exprs cell;                  // in terms of the counter
    std::optional<size_t> slot;  // the statement of a layer that it reads
    bool is_carried = false;     // from the layer before
  };

  [[nodiscard]] size_t at(size_t layer, size_t k) const { return first_ + (layer * period_) + k; }

  bool generalize(size_t k) {
    std::array<Exprs, 3> loads;
    for (size_t layer = 0; layer < loads.size(); ++layer) loads.at(layer) = loads_in(definitions_[at(layer, k)].value);
    std::vector<Use>& uses = uses_.emplace_back();
    for (size_t i = 0; i < loads[1].size(); ++i) {
      Use& use = uses.emplace_back(Use{loads[1][i], indices_of(loads[1][i])});
      if (loads[2][i]->args.size() != use.read->args.size()) return false;
      for (size_t d = 0; d < use.cell.size(); ++d) {
        if (use.cell[d].is(Op::Const) && loads[2][i][d].is(Op::Const))
          use.cell[d] = use.cell[d] + (counter_ - 1) * (loads[2][i][d]->value - use.cell[d]->value);
      }
      for (size_t position = first_; position < at(2, 0); ++position) {
        if (all_[position].buffer != use.read->name) continue;
        use.slot = (position - first_) % period_;
        use.is_carried = position < at(1, 0);
        if (use.is_carried) inputs_.try_emplace(*use.slot, loads[0][i]->name);
      }
    }
    return true;
  }

  [[nodiscard]] Expr value_with(size_t k, const std::function<Expr(const Use&)>& read_of) const {
    ExprMap<Expr> reads;
    for (const Use& use : uses_[k]) reads[use.read] = read_of(use);
    return substitute(definitions_[at(1, k)].value, reads);
  }

  [[nodiscard]] bool matches(size_t layer) const {
    const auto read_of = [&](const Use& use) {
      const std::string& name = !use.slot         ? use.read->name
                                : !use.is_carried ? all_[at(layer, *use.slot)].buffer
                                : layer == 0      ? inputs_.at(*use.slot)
                                                  : all_[at(layer - 1, *use.slot)].buffer;
      return load(name, use.read.scalar(), substitute(use.cell, {{counter_, static_cast<int64_t>(layer)}}));
    };
    for (size_t k = 0; k < period_; ++k) {
      const Expr& own = definitions_[at(layer, k)].domain;
      const Expr& usual = definitions_[at(1, k)].domain;
      if (definitions_[at(layer, k)].value != value_with(k, read_of) ||
          all_[at(layer, k)].is_relaxed != all_[at(1, k)].is_relaxed ||
          (own != usual && !(form_.implies(own, usual) && form_.implies(usual, own))))
        return false;
    }
    return true;
  }

  [[nodiscard]] std::optional<std::vector<Range>> box_of_slot(size_t k) const {
    const Statement& s = all_[at(1, k)];
    const Expr domain = form_.domain(s);
    // A let's domain has cases where its sums may be empty. The first layer's input shows what it comes to.
    std::vector<Range> like_input;
    for (const Expr& extent : inputs_.contains(k) ? form_.buffer(inputs_.at(k)).extents : Exprs()) {
      if (like_input.size() < s.indices.size()) like_input.push_back({s.indices[like_input.size()], 0, extent});
    }
    if (like_input.size() == s.indices.size() && form_.implies(domain, inside(like_input)) &&
        form_.implies(inside(like_input), domain))
      return like_input;
    const auto box = box_of(domain, s.indices);
    const auto is_plain = [](const Range& loop) { return loop.lo == 0 && is_steady(loop.hi); };
    return box && is_true(box->test) && std::ranges::all_of(box->loops, is_plain) ? std::optional(box->loops)
                                                                                  : std::nullopt;
  }

  // What passes to the next layer, or out of the last one, needs an array of known size.
  bool find_carried() {
    std::map<std::string, size_t> last_readers;
    for (size_t position = first_; position < all_.size(); ++position) {
      for (const Read& read : accesses_in(all_[position])) last_readers[read.load->name] = position;
    }
    bool has_reduction = false;
    for (size_t position = first_; position < at(count_, 0); ++position) {
      const std::string& name = all_[position].buffer;
      const auto is_taken_as_fixed = [&](const Use& use) { return !use.slot && use.read->name == name; };
      if (std::ranges::any_of(uses_ | std::views::join, is_taken_as_fixed)) return false;
      const size_t k = (position - first_) % period_;
      const bool escapes = last_readers[name] >= at(count_, 0) || !form_.buffer(name).is_internal();
      if (escapes && position < at(count_ - 1, 0)) return false;
      if (escapes) outputs_.insert(k);
      has_reduction = has_reduction || contains(all_[position].value, Op::Reduce);
      if (position >= at(count_ - 1, 0) && (escapes || inputs_.contains(k))) {
        const auto box = box_of_slot(k);
        if (!box || (inputs_.contains(k) && !holds(inputs_.at(k), *box))) return false;
        carried_[k] = *box;
      }
    }
    return has_reduction && !inputs_.empty();
  }

  // Whether the first layer's input has all of those elements.
  [[nodiscard]] bool holds(const std::string& name, const std::vector<Range>& box) const {
    const Buffer& input = form_.buffer(name);
    const auto writer = std::ranges::find(all_, name, &Statement::buffer);
    if (input.rank() != box.size() || !input.leading.empty() ||
        (writer != all_.end() && writer - all_.begin() >= static_cast<ptrdiff_t>(first_)))
      return false;
    Exprs bounds;
    for (size_t d = 0; d < input.extents.size(); ++d) bounds.push_back(lt(box[d].var, input.extents[d]));
    if (input.kind == BufferKind::Let)
      bounds = {substitute(form_.domain(*writer), writer->bindings(variables_of(box)))};
    return !form_.risky.contains(name) && form_.implies(inside(box), all_of(bounds));
  }

  // An assignment to all of `name` from `source`, inside `loops`.
  Statement copy(size_t k, std::vector<Range> loops, const std::string& name, const std::string& source) {
    const Statement& like = all_[at(1, k)];
    Statement made{.stage = form_.unique(name), .where = like.where, .outer = loops.size(), .buffer = name};
    for (const Range& loop : carried_.at(k)) {
      loops.push_back({form_.new_loop(loop.var), loop.lo, loop.hi});
      made.indices.push_back(loops.back().var);
    }
    made.value = load(source, like.value.scalar(), variables_of(loops));
    made.pure = loops.size();
    made.loops = std::move(loops);
    made.is_relaxed = like.is_relaxed;
    return made;
  }

  Statements rolled() {
    const Range layers{counter_, 0, static_cast<int64_t>(count_)};
    Statements made;
    std::map<size_t, std::string> states;
    for (const auto& [k, box] : carried_) {
      const Statement& like = all_[at(1, k)];
      Buffer state{.name = states[k] = form_.unique(plain_name(like.buffer) + "_state"),
                   .scalar = like.value.scalar(),
                   .kind = BufferKind::Var,
                   .where = like.where};
      for (const Range& loop : box) {
        state.dimensions.push_back(plain_name(loop.var->name));
        state.extents.push_back(max(loop.hi, 0));
      }
      form_.algorithm.buffers[state.name] = state;
      if (inputs_.contains(k)) made.push_back(copy(k, {}, state.name, inputs_.at(k)));
    }
    std::vector<std::string> lets;
    for (size_t k = 0; k < period_; ++k) {
      Statement beside = all_[at(1, k)];
      const auto read_of = [&](const Use& use) {
        Exprs cell = use.cell;
        if (use.slot && !use.is_carried) cell.insert(cell.begin(), counter_);
        return load(!use.slot        ? use.read->name
                    : use.is_carried ? states.at(*use.slot)
                                     : lets.at(*use.slot),
                    use.read.scalar(), cell);
      };
      const Expr domain = form_.domain(beside);
      const Expr value = with_names(value_with(k, read_of), beside);
      beside.loops = {layers};
      made.push_back(form_.new_let(form_.unique(plain_name(beside.buffer)), beside, 1, beside.indices, value, domain));
      lets.push_back(made.back().buffer);
      form_.temporaries[lets.back()] = lets.back();
    }
    for (const auto& [k, name] : states) made.push_back(copy(k, {layers}, name, lets[k]));
    for (const size_t k : outputs_) {
      Statement& last = made.emplace_back(all_[at(count_ - 1, k)]);
      last.value = load(states.at(k), last.value.scalar(), last.indices);
    }
    return made;
  }

  // Undoes anonymous().
  Expr with_names(const Expr& value, const Statement& like) {
    ExprMap<Expr> names;
    for (const Expr& var : like.indices) names[variable("#" + std::to_string(names.size()))] = var;
    return rewrite(substitute(value, names), [&](const Expr& e) {
      return !e.is(Op::Reduce) ? e
                               : substitute(e, {{e[0], variable(form_.unique("k"))},
                                                {e[3], variable(form_.unique("total"), e.scalar())}});
    });
  }

  Form& form_;
  Statements& all_;
  const std::vector<Definition>& definitions_;
  size_t first_;
  size_t period_;
  Expr counter_;
  size_t count_ = 0;
  std::vector<std::vector<Use>> uses_;
  // By the position of a statement in its layer.
  std::map<size_t, std::string> inputs_;
  std::set<size_t> outputs_;
  std::map<size_t, std::vector<Range>> carried_;
};

bool roll_one_stack(Form& form) {
  std::vector<Definition> definitions;
  for (const Statement& statement : form.statements()) definitions.push_back(definition_in(form, statement));
  for (size_t period = 1; period <= kMostStatementsInLayer; ++period) {
    for (size_t first = 0, end = 0; first + (period * kFewestLayers) <= definitions.size(); first = end + 1) {
      for (end = first; end + period < definitions.size() && definitions[end].shape &&
                        definitions[end].shape == definitions[end + period].shape;)
        ++end;
      // The first layer may have other sizes, and the run may start inside a layer.
      for (size_t start = first; start <= first + period && start + (period * (kFewestLayers - 1)) <= end; ++start) {
        if (Stack(form, definitions, start, period).roll(((end - start) / period) + 1)) return true;
      }
    }
  }
  return false;
}

}  // namespace

void roll_layers(Form& form) {
  while (form.statements().size() >= kFewestLayers && roll_one_stack(form)) {
  }
}

}  // namespace plait::normal
