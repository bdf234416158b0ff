#include "symbolic/evaluator.h"

#include <fmt/format.h>

#include "ir/exits.h"
#include "ir/math.h"
#include "support/error.h"

namespace plait::symbolic {
namespace {

Term as_index(int64_t value, bool is_junk) { return {.sample = value, .digest = {value, value}, .is_junk = is_junk}; }
Term as_index(const Term& term) { return as_index(term.sample, term.is_junk); }

}  // namespace

size_t Evaluator::slot_of_variable(const std::string& name) {
  const auto [place, is_new] = variable_slots_.try_emplace(name, variables_.size());
  if (is_new) variables_.emplace_back();
  return place->second;
}

size_t Evaluator::slot_of_buffer(const std::string& name) {
  const auto [place, is_new] = buffer_slots_.try_emplace(name, buffer_names_.size());
  if (is_new) buffer_names_.push_back(name);
  return place->second;
}

Code& Evaluator::compile(const Expr& e) {
  const auto [place, is_new] = compiled_.try_emplace(e, nullptr);
  if (is_new) place->second = &codes_.emplace_back(Code{.node = &*place->first});
  Code& code = *place->second;
  ++code.uses;
  if (!is_new) return code;
  for (const Expr& arg : e->args) code.args.push_back(&compile(arg));
  if (e.is(Op::Var)) code.slot = slot_of_variable(e->name);
  if (e.is(Op::Load) || e.is(Op::Gather)) code.slot = slot_of_buffer(e->name);
  if (is_transcendental(e->op)) {
    Exprs formals;
    for (size_t i = 0; i < e->args.size(); ++i) formals.push_back(variable(fmt::format("#{}", i), e.scalar()));
    for (const Expr& formal : formals) code.formals.push_back(compile(formal).slot);
    code.definition = &compile(define_transcendental(e->op, formals));
  }
  return code;
}

void Evaluator::spend(int64_t steps) {
  steps_left_ -= steps;
  if (steps_left_ < 0)
    throw Error(ErrorKind::Limit, "the kernel does too much work to run on symbols", {}, "give smaller sizes");
}

Term Evaluator::junk(Scalar scalar, uint64_t place) {
  Term term = Term::symbol(scalar, mix(place, 0), 0);
  term.sample = scalar == Scalar::Bool ? term.digest[0] & 1 : term.digest[0];
  term.is_junk = true;
  return term;
}

Term Evaluator::scalar(Code& code) {
  if (code.node->op == Op::Const) return Term::constant(code.node->value);
  if (code.uses == 1 || code.args.empty()) return compute(code, 0);
  return vector(code)[0];
}

const Evaluator::Lanes& Evaluator::vector(Code& code) {
  if (code.evaluated_at == now_) return code.lanes;
  code.lanes.resize(code.node->lanes);
  for (size_t number = 0; number < code.lanes.size(); ++number) new (&code.lanes[number]) Term(compute(code, number));
  code.evaluated_at = now_;
  return code.lanes;
}

Term Evaluator::compute(Code& code, size_t number) {
  spend();
  const Node& node = *code.node;
  switch (node.op) {
    case Op::Const: return Term::constant(node.value);
    case Op::Var:
      if (number >= variables_[code.slot].size()) throw Fault{node.name + " has no value"};
      return variables_[code.slot][number];
    case Op::Sum: {
      auto total = static_cast<uint64_t>(node.value);
      bool is_junk = false;
      for (size_t i = 0; i < code.args.size(); ++i) {
        const Term term = scalar(*code.args[i]);
        total += static_cast<uint64_t>(node.numbers[i]) * term.sample;
        is_junk = is_junk || term.is_junk;
      }
      return as_index(static_cast<int64_t>(total), is_junk);
    }
    case Op::Load:
    case Op::Gather: return read(code, number);
    case Op::Field: return Term::constant(field(node));
    case Op::Opaque: return as_index(scalar(*code.args[0]));
    case Op::Checked: return checked(code);
    case Op::Trips: return scalar(*code.args[1]);
    case Op::Member: return members_of(*code.args[0])[node.value];
    case Op::Tuple: {
      Lanes members;
      for (Code* each : code.args) members.push_back(scalar(*each));
      code.members = std::move(members);
      return {};
    }
    case Op::Tree:
    case Op::Inlined:
    case Op::Broadcast: return scalar(*code.args[0]);
    case Op::Reduce: return fold(code);
    case Op::Shuffle: return shuffled(code, number);
    case Op::Dot: return dot(code, number);
    default: break;
  }
  if (is_lazy_ && (node.op == Op::Select || node.op == Op::And || node.op == Op::Or)) return lazily(code);
  // Operands are made in place: copying a term that was just written stalls the processor.
  const auto operand = [&](size_t i) { return lane(*code.args[i], number); };
  if (code.args.size() == 1) return applied(code, std::array{operand(0)});
  if (code.args.size() == 2) return applied(code, std::array{operand(0), operand(1)});
  if (node.op != Op::Min && node.op != Op::Max) return applied(code, std::array{operand(0), operand(1), operand(2)});
  Term extreme = operand(0);
  for (size_t i = 1; i < code.args.size(); ++i) extreme = applied(code, std::array{extreme, operand(i)});
  return extreme;
}

Term Evaluator::applied(Code& code, std::span<const Term> args) {
  const Node& node = *code.node;
  if (code.definition == nullptr) return algebra_.apply(node.op, node.scalar, node.args[0].scalar(), args);
  for (size_t i = 0; i < args.size(); ++i) variables_[code.formals[i]].assign(1, args[i]);
  note_change();
  return scalar(*code.definition);
}

// A test that is symbolic needs both ways.
Term Evaluator::lazily(Code& code) {
  const Op op = code.node->op;
  std::array<Term, 3> args = {scalar(*code.args[0])};
  const bool holds = args[0].sample != 0;
  if (args[0].is_constant && op == Op::Select) return scalar(*code.args[holds ? 1 : 2]);
  if (args[0].is_constant && holds == (op == Op::Or)) return args[0];
  for (size_t i = 1; i < code.args.size(); ++i) args[i] = scalar(*code.args[i]);
  return algebra_.apply(op, code.node->scalar, Scalar::Bool, std::span(args).first(code.args.size()));
}

TreeTotal<Term> Evaluator::new_tree(const Expr& step) {
  return {step, Term::constant(0), [this, type = step.scalar()](const Term& a, const Term& b) {
            return algebra_.apply(Op::Add, type, type, std::array{a, b});
          }};
}

Evaluator::Lanes Evaluator::members_of(Code& code) {
  if (code.node->op == Op::Var) return variables_[code.slot];
  const Term single = scalar(code);
  return code.node->scalar == Scalar::Tuple ? code.members : Lanes{single};
}

Term Evaluator::fold(Code& code) {
  const int64_t lo = index(*code.args[1]);
  const int64_t hi = index(*code.args[2]);
  const bool may_stop = !is_true(going_of(code.node->args[2]));
  Lanes total = members_of(*code.args[4]);
  const Expr& step = code.node->args[5];
  auto tree = step.is(Op::Tree) ? std::optional(new_tree(step)) : std::nullopt;
  for (int64_t i = lo; i < hi && (!may_stop || total[0].sample != 0); ++i) {
    spend();
    variables_[code.args[0]->slot].assign(1, Term::constant(code.node->value != 0 ? hi - 1 - (i - lo) : i));
    note_change();
    Term* partial = tree ? &tree->partial(index(*code.args[5]->args[1])) : nullptr;
    variables_[code.args[3]->slot] = partial != nullptr ? Lanes{*partial} : total;
    total = members_of(*code.args[5]);
    if (partial != nullptr) *partial = total[0];
  }
  code.members = total;
  return tree ? tree->total() : total[0];
}

Term Evaluator::checked(Code& code) {
  Term term = as_index(scalar(*code.args[0]));
  if (index(*code.args[1]) <= term.sample && term.sample <= index(*code.args[2])) return term;
  if (checks_count_ == nullptr || index(*checks_count_) != 0) throw Failure{code.node->name};
  term.is_junk = true;
  return term;
}

Term Evaluator::shuffled(Code& code, size_t number) {
  int64_t pick = code.node->numbers[number];
  for (Code* source : code.args) {
    if (pick >= 0 && pick < source->node->lanes) return lane(*source, pick);
    pick -= source->node->lanes;
  }
  throw Fault{"a shuffle picks a lane that its operands lack"};
}

// An operand holds a group for each lane, or one group for all of them.
Term Evaluator::dot(Code& code, size_t number) {
  const Scalar wide = code.node->scalar;
  const size_t group = 4 / bytes_of(code.args[0]->node->scalar);
  Term total = lane(*code.args[2], number);
  for (size_t i = 0; i < group; ++i) {
    const auto factor = [&](Code& operand) {
      const Term narrow = lane(operand, ((number * group) + i) % operand.node->lanes);
      return algebra_.apply(Op::Cast, wide, operand.node->scalar, {&narrow, 1});
    };
    const Term product = algebra_.apply(Op::Mul, wide, wide, std::array{factor(*code.args[0]), factor(*code.args[1])});
    total = algebra_.apply(Op::Add, wide, wide, std::array{total, product});
  }
  return total;
}

}  // namespace plait::symbolic
