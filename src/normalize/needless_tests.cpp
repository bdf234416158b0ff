// A cheap scalar may as well be computed whatever the data says. Its readers can then move out from under the test.
#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "normalize/rewrites.h"

namespace plait::normal {
namespace {

Exprs tests_on_data(const Statement& statement) {
  Exprs tests = conjuncts(statement.condition);
  std::erase_if(tests, [](const Expr& test) { return is_exact(test) || !is_true(affine_part(test)); });
  return tests;
}

Exprs without(Exprs tests, const Exprs& dropped) {
  std::erase_if(tests, [&](const Expr& test) { return std::ranges::count(dropped, test) > 0; });
  return tests;
}

bool is_cheap_scalar(const Form& form, const Statement& statement) {
  return statement.outer == statement.loops.size() && !form.is_risky(statement) &&
         !contains(statement.value, Op::Reduce) && !contains(statement.value, Op::Opaque);
}

void drop_tests_of_lets(Form& form) {
  std::set<std::string> tested;
  for (Statement& let : form.statements()) {
    const Exprs tests = tests_on_data(let);
    if (!form.is_let(let) || tests.empty()) continue;
    const auto is_tested = [&](const Read& read) { return tested.contains(read.load->name); };
    if (!is_cheap_scalar(form, let) || std::ranges::any_of(reads_in(let.value), is_tested)) {
      tested.insert(let.buffer);
    } else {
      let.condition = all_of(without(conjuncts(let.condition), tests));
    }
  }
}

// The arrays that would have a value whatever the data says, if the vars among them lost the tests of their first
// writes. No test may come to depend on what is unwritten.
std::set<std::string> sure_arrays(const Form& form, const std::map<std::string, Statement>& firsts) {
  std::set<std::string> sure;
  for (const auto& [name, array] : form.algorithm.buffers) sure.insert(name);
  const auto is_sure = [&](const Statement& writer) {
    const Buffer& array = form.buffer(writer.buffer);
    const Expr& first = firsts.at(array.name).condition;
    const bool is_own_scalar = array.kind == BufferKind::Var && array.dimensions.empty() &&
                               writer.loops.size() == array.leading.size() && is_cheap_scalar(form, writer) &&
                               without(conjuncts(first), conjuncts(writer.condition)).empty() &&
                               without(conjuncts(data_part(first)), tests_on_data(writer)).empty();
    return (is_own_scalar || (form.is_let(writer) && is_exact(writer.condition))) &&
           std::ranges::all_of(reads_in(writer), [&](const Read& read) { return sure.contains(read.load->name); });
  };
  for (size_t count = 0; std::exchange(count, sure.size()) != sure.size();) {
    for (const Statement& writer : form.statements()) {
      if (form.buffer(writer.buffer).kind != BufferKind::InOut && sure.contains(writer.buffer) && !is_sure(writer))
        sure.erase(writer.buffer);
    }
  }
  return sure;
}

// Where the tests around all writes of an iteration's own var fail, nothing reads it.
void drop_tests_of_vars(Form& form) {
  std::map<std::string, Statement> firsts;
  for (const Statement& writer : form.statements()) firsts.try_emplace(writer.buffer, writer);
  const auto is_tested_var = [&](const auto& entry) {
    return form.buffer(entry.first).kind == BufferKind::Var && !is_exact(entry.second.condition);
  };
  if (std::ranges::none_of(firsts, is_tested_var)) return;
  const std::set<std::string> sure = sure_arrays(form, firsts);
  for (Statement& writer : form.statements()) {
    if (form.buffer(writer.buffer).kind == BufferKind::Var && sure.contains(writer.buffer))
      writer.condition = all_of(without(conjuncts(writer.condition), tests_on_data(firsts.at(writer.buffer))));
  }
}

}  // namespace

void drop_tests_of_scalars(Form& form) {
  drop_tests_of_lets(form);
  drop_tests_of_vars(form);
}

}  // namespace plait::normal
