#include <algorithm>

#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

class Namer {
 public:
  explicit Namer(const Form& form) {
    for (const Size& size : form.algorithm.signature.sizes) arrays_.insert(size.name);
    for (const Parameter& parameter : form.algorithm.signature.parameters) arrays_.insert(parameter.name);
    for (const auto& [name, buffer] : form.algorithm.buffers) arrays_.insert(name);
    for (const Instance& instance : form.algorithm.instances) stages_.insert(instance.name);
  }

  // A let has one name for its stage and its values.
  std::string take(const std::string& wanted, bool for_stage, bool for_array, const std::string& own_array = "") {
    const std::string base = plain_name(wanted);
    std::string name = base;
    const auto is_taken = [&] {
      return (for_stage && stages_.contains(name)) || (for_array && name != own_array && arrays_.contains(name));
    };
    for (int number = 2; is_taken(); ++number) name = base + "_" + std::to_string(number);
    if (for_stage) stages_.insert(name);
    if (for_array) arrays_.insert(name);
    return name;
  }

 private:
  std::set<std::string> stages_;
  std::set<std::string> arrays_;
};

void rename_arrays(Form& form, const std::map<std::string, std::string>& names) {
  for (Statement& statement : form.statements()) {
    rewrite(statement, [&](const Expr& e) {
      return e.is(Op::Load) && names.contains(e->name) ? load(names.at(e->name), e.scalar(), indices_of(e)) : e;
    });
    if (names.contains(statement.buffer)) statement.buffer = names.at(statement.buffer);
  }
  for (const auto& [old, name] : names) {
    auto entry = form.algorithm.buffers.extract(old);
    entry.key() = entry.mapped().name = name;
    form.algorithm.buffers.insert(std::move(entry));
  }
}

// A statement's loops must differ in name, and no two nests may have one variable.
void name_loops(Form& form) {
  ExprMap<Expr> renamed;
  ExprSet used;
  Exprs open;
  for (Statement& statement : form.statements()) {
    const Exprs vars = variables_of(statement.loops);
    const size_t shared = std::ranges::mismatch(vars, open).in1 - vars.begin();
    std::set<std::string> names;
    for (size_t i = 0; i < vars.size(); ++i) {
      const std::string base = plain_name(vars[i]->name);
      std::string name = base;
      for (int number = 2; names.contains(name); ++number) name = base + std::to_string(number);
      if (i >= shared)
        renamed[vars[i]] = used.insert(vars[i]).second && name == base ? vars[i] : variable(form.unique(name));
      names.insert(plain_name(renamed.at(vars[i])->name));
    }
    open = vars;
    ExprMap<Expr> changes;
    for (const Expr& var : vars) {
      if (renamed.at(var) != var) changes[var] = renamed.at(var);
    }
    if (!changes.empty()) form.substitute(statement, changes);
    for (size_t d = statement.outer; d < statement.pure && form.is_let(statement); ++d)
      form.buffer(statement.buffer).dimensions[d - statement.outer] = plain_name(statement.loops[d].var->name);
  }
}

}  // namespace

void fold_stages(Form& form) {
  Statements folded;
  for (const Statement& statement : form.statements()) {
    if (statement.is_start) continue;
    Statement& whole = folded.emplace_back(statement);
    whole.helper.clear();
    if (!statement.has_start) continue;
    whole.value = as_expression(&statement - 1, statement, statement.is_relaxed);
    whole.loops.resize(whole.pure);
    whole.has_start = whole.reorderable = false;
    whole.combine.reset();
  }
  form.statements() = std::move(folded);
  form.tidy();
}

void unfold_stages(Form& form) {
  Statements unfolded;
  for (Statement statement : form.statements()) {
    const Expr target = statement.target();
    const Expr total = variable("#total", target.scalar());
    Expr step = substitute(statement.value, target, total);
    const auto reads_array = [&](const Expr& e) { return reads(e, statement.buffer); };
    const bool moves_itself = std::ranges::any_of(statement.indices, reads_array);
    if (statement.value.is(Op::Reduce) && !moves_itself && !reads_array(statement.value[5]) &&
        !reads_array(inside(Reduction(statement.value).loops))) {
      const Reduction reduction(statement.value);
      statement.combine.reset();
      statement.reorderable = false;
      statement.value = reduction.start;
      if (reduction.start != target) unfolded.emplace_back(statement).is_start = true;
      statement.has_start = reduction.start != target;
      statement.is_relaxed = reduction.is_relaxed;
      statement.loops.insert(statement.loops.end(), reduction.loops.begin(), reduction.loops.end());
      step = substitute(reduction.step, reduction.total, total);
      statement.value = substitute(step, total, target);
    }
    statement.combine = reads_array(step) || moves_itself ? std::nullopt : combine_of(step, total);
    statement.reorderable = statement.combine && may_reorder(*statement.combine, target.scalar(), statement.is_relaxed);
    if (step.is(Op::Tree)) statement.combine = Op::Add;
    unfolded.push_back(std::move(statement));
  }
  form.statements() = std::move(unfolded);
  for (size_t i = 0; i < form.statements().size(); ++i) form.statements()[i].order = static_cast<double>(i);
  name_loops(form);
}

void name_stages(Form& form) {
  Namer namer(form);
  std::map<std::string, std::string> arrays;
  // Those that the text names choose first.
  const auto rank_of = [&](const Statement& s) {
    return s.stage != plain_name(s.stage) ? 2 : form.is_let(s) && s.buffer != s.stage ? 1 : 0;
  };
  std::vector<Statement*> by_rank;
  for (Statement& statement : form.statements()) by_rank.push_back(&statement);
  std::ranges::stable_sort(by_rank, {}, [&](const Statement* s) { return rank_of(*s); });
  for (Statement* statement : by_rank) {
    statement->stage = namer.take(statement->stage, true, form.is_let(*statement), statement->buffer);
    if (form.is_let(*statement) && statement->buffer != statement->stage) arrays[statement->buffer] = statement->stage;
  }
  for (const auto& [name, buffer] : form.algorithm.buffers) {
    if (buffer.kind == BufferKind::Var && name != plain_name(name)) arrays[name] = namer.take(name, false, true);
  }
  rename_arrays(form, arrays);
  for (Instance& instance : form.algorithm.instances)
    std::erase_if(instance.arrays, [&](const auto& entry) { return !form.algorithm.buffers.contains(entry.second); });
}

}  // namespace plait::normal
