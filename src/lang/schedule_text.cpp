#include "lang/schedule_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "lang/checker.h"
#include "lang/elaborate.h"
#include "lang/limits.h"

namespace plait {
namespace {

using syntax::ScheduleItem;
using syntax::Term;
using Params = std::map<std::string, int64_t>;

void collect_constants(const std::vector<syntax::Statement>& statements, std::vector<std::string>& names) {
  for (const syntax::Statement& statement : statements) {
    if (statement.kind == syntax::Statement::Kind::Const) names.push_back(statement.declared.name);
    collect_constants(statement.body, names);
    collect_constants(statement.otherwise, names);
  }
}

class Binder : Checker {
 public:
  Binder(const Module& module, const Algorithm& algorithm, const Bindings& bindings, const Params& facts)
      : Checker(module, bindings), whole_(algorithm), set_(bindings) {
    for (const auto& [name, fact] : facts) facts_.names["target." + name] = literal_value(__int128{fact}, {});
    for (const Size& size : algorithm.signature.sizes) indices_.add_size(size.value);
  }

  BoundSchedule run(const std::string& name) {
    std::vector<Variant> variants = bind(whole_.instances[0], name, {}, {});
    std::erase_if(variants, [](const Variant& variant) { return is_false(variant.condition); });
    const auto certain =
        std::ranges::find_if(variants, [](const Variant& variant) { return is_true(variant.condition); });
    variants.erase(certain + 1, variants.end());
    return {std::move(variants), std::move(params_), std::move(choices_)};
  }

 private:
  [[nodiscard]] const syntax::Schedule& find_schedule(const std::string& kernel, const std::string& name,
                                                      const Span& where) const {
    for (const syntax::Schedule& schedule : module_.schedules) {
      if (schedule.kernel == kernel && schedule.name == name) return schedule;
    }
    if (name == "auto")
      schedule_error("auto schedules a whole call, and cannot be used inside a schedule", where,
                     "plait show --schedule-text prints its directives");
    std::vector<std::string> names = module_.schedules_of(kernel);
    names.insert(names.end(), {"naive", "auto"});
    schedule_error(fmt::format("{} has no schedule called {}", kernel, name), where,
                   suggest(name, names, "its schedules are"));
  }

  // A mistake in a schedule's arithmetic is the schedule's fault, not the kernel's.
  Value evaluate(const Term& term, const Scope& scope) {
    try {
      return value(term, scope);
    } catch (Error& error) {
      if (error.kind == ErrorKind::Type) error.kind = ErrorKind::Schedule;
      throw;
    }
  }

  int64_t number(const Term& term, const Scope& scope) {
    const Value result = evaluate(term, scope);
    const auto integer = is_integer(result.settled_type()) ? result.settled().integer() : std::nullopt;
    if (!integer)
      schedule_error("this must be an integer, made of params and target facts", term.where, "divide with //");
    return *integer;
  }

  void declare_param(const ScheduleItem& item, const Instance& instance, Params& given, Scope& scope) {
    const std::string full_name = qualified(instance.name, item.name);
    std::vector<int64_t> offered;
    for (const Term& choice : item.choices) offered.push_back(number(choice, scope));
    int64_t chosen = number(item.value, scope);
    if (const auto set = set_.find(full_name); set != set_.end())
      chosen = number(parse_term(set->second, "--set " + full_name), scope);
    if (auto argument = given.extract(item.name); argument && !(set_.contains(full_name) && !instance.name.empty()))
      chosen = argument.mapped();
    params_[full_name] = chosen;
    choices_[full_name] = std::move(offered);
    scope.names[item.name] = literal_value(__int128{chosen}, item.where);
  }

  // Follows the name and bindings that start at operand `first` of a use or a specialize.
  std::vector<Variant> follow(const Instance& instance, const Term& call, size_t first, const Scope& scope) {
    if (call.operands.size() <= first || !call.operands[first].is_bare_name())
      schedule_error(call.text + " needs the name of a schedule", call.where);
    Params given;
    for (size_t i = first + 1; i < call.operands.size(); ++i) {
      const Term& binding = call.operands[i];
      if (binding.kind != Term::Kind::Keyword) schedule_error("a binding is written param = value", binding.where);
      given[binding.text] = number(binding.operands[0], scope);
    }
    return bind(instance, call.operands[first].text, std::move(given), call.where);
  }

  std::vector<Variant> specialize(const Instance& instance, const Term& call, const Scope& scope) {
    if (call.operands.empty()) schedule_error("specialize needs a condition and a schedule", call.where);
    Scope with_sizes = scope.child();
    for (const auto& [name, size] : instance.sizes) with_sizes.names[name] = Value{.expr = size};
    const Value test = evaluate(call.operands[0], with_sizes);
    if (test.type() != Scalar::Bool || !indices_.mentions_only_sizes(test.expr)) {
      schedule_error("specialize needs a condition on the kernel's sizes", call.operands[0].where);
    }
    std::vector<Variant> variants = follow(instance, call, 1, scope);
    for (Variant& variant : variants) variant.condition = both(test.expr, variant.condition);
    return variants;
  }

  std::vector<Variant> use(const Instance& outer, const ScheduleItem& item, const Scope& scope) {
    const std::string name = qualified(outer.name, item.name);
    const auto instance = std::ranges::find(whole_.instances, name, &Instance::name);
    if (instance == whole_.instances.end()) {
      std::vector<std::string> names;
      for (size_t i = 1; i < whole_.instances.size(); ++i) names.push_back(whole_.instances[i].name);
      schedule_error(item.name + " is not an instance of a kernel", item.where,
                     suggest(name, names, "the instances are"));
    }
    return follow(*instance, item.value, 0, scope);
  }

  Directive directive(const Instance& instance, const ScheduleItem& item, const Scope& scope) {
    Directive result{.stage = item.name, .name = item.value.text, .where = item.where, .instance = instance.name};
    for (const Term& operand : item.value.operands) {
      const bool has_keyword = operand.kind == Term::Kind::Keyword;
      const Term& term = has_keyword ? operand.operands[0] : operand;
      const Meaning* meaning = term.is_bare_name() ? find(term.text, scope) : nullptr;
      const bool is_word = term.is_bare_name() && !term.text.starts_with("target.") &&
                           (meaning == nullptr || std::holds_alternative<View>(*meaning));
      result.arguments.push_back(
          {is_word ? Directive::Value(term.text) : number(term, scope), has_keyword ? operand.text : ""});
    }
    return result;
  }

  // A complex let is two stages, and its own name stands for both.
  [[nodiscard]] Directives for_each_part(const Directive& directive) const {
    const auto exists = [&](const std::string& suffix) {
      return std::ranges::count(whole_.statements, qualified(directive.instance, directive.stage + suffix),
                                &Statement::stage) > 0;
    };
    if (!has_parts_ || exists("") || !exists(".real") || !exists(".imag")) return {directive};
    Directives both = {directive, directive};
    both[0].stage += ".real";
    both[1].stage += ".imag";
    return both;
  }

  // Every way of taking one of `first` and then one of `second`.
  static std::vector<Variant> followed_by(std::vector<Variant> first, const std::vector<Variant>& second,
                                          const Span& where) {
    limits::kVariants.check(first.size() * second.size(), where);
    std::vector<Variant> result;
    for (Variant& head : first) {
      result.insert(result.end(), second.size() - 1, head);
      result.push_back(std::move(head));
    }
    for (size_t i = 0; i < result.size(); ++i) {
      const Variant& tail = second[i % second.size()];
      result[i].condition = both(result[i].condition, tail.condition);
      result[i].directives.insert(result[i].directives.end(), tail.directives.begin(), tail.directives.end());
      limits::kDirectives.check(result[i].directives.size(), where);
    }
    return result;
  }

  std::vector<Variant> bind(const Instance& instance, const std::string& name, Params given, const Span& where) {
    static const syntax::Schedule kNaive;
    const syntax::Schedule& schedule = name == "naive" ? kNaive : find_schedule(instance.kernel, name, where);
    if (std::ranges::count(open_, &schedule) > 0)
      schedule_error(fmt::format("the schedule {} leads back to itself", name), where);
    open_.push_back(&schedule);
    limits::kScheduleDepth.check(open_.size(), where);
    Scope scope{.parent = &facts_, .rank = std::numeric_limits<size_t>::max()};
    std::vector<Variant> special;
    std::vector<Variant> own(1);
    for (const ScheduleItem& item : schedule.items) {
      count_term(item.where);
      if (item.kind == ScheduleItem::Kind::Param) {
        declare_param(item, instance, given, scope);
      } else if (item.kind == ScheduleItem::Kind::Require) {
        const Value holds = evaluate(item.value, scope);
        if (holds.type() != Scalar::Bool || !is_true(holds.expr)) {
          schedule_error(fmt::format("the schedule requires {}", item.value.where.text()), item.where,
                         "choose other values with --set");
        }
      } else if (item.kind == ScheduleItem::Kind::Specialize) {
        special = followed_by(concatenated(std::move(special), specialize(instance, item.value, scope)), {Variant()},
                              item.where);
      } else {
        const bool is_use = item.value.text == "use";
        own = followed_by(std::move(own),
                          is_use ? use(instance, item, scope)
                                 : std::vector{Variant{.directives = for_each_part(directive(instance, item, scope))}},
                          item.where);
      }
    }
    if (!given.empty())
      schedule_error(fmt::format("the schedule {} has no param called {}", name, given.begin()->first), where);
    open_.pop_back();
    return concatenated(std::move(special), own);
  }

  static std::vector<Variant> concatenated(std::vector<Variant> first, const std::vector<Variant>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  const Algorithm& whole_;
  const Bindings& set_;
  bool has_parts_ =
      std::ranges::any_of(whole_.statements, [](const Statement& each) { return each.stage.ends_with(".real"); });
  Scope facts_;
  Params params_;
  std::map<std::string, std::vector<int64_t>> choices_;
  std::vector<const syntax::Schedule*> open_;
};

}  // namespace

BoundSchedule bind_schedule(const Module& module, const Algorithm& algorithm, const std::string& name,
                            const Bindings& bindings, const std::map<std::string, int64_t>& target_facts) {
  return Binder(module, algorithm, bindings, target_facts).run(name);
}

void check_bindings(const Module& module, const Bindings& bindings) {
  std::vector<std::string> names;
  for (const syntax::Constant& constant : module.constants) names.push_back(constant.statement.declared.name);
  for (const syntax::Kernel& kernel : module.kernels) collect_constants(kernel.body, names);
  for (const syntax::Schedule& schedule : module.schedules) {
    for (const ScheduleItem& item : schedule.items) {
      if (item.kind == ScheduleItem::Kind::Param && std::ranges::count(names, item.name) == 0)
        names.push_back(item.name);
    }
  }
  for (const auto& [name, value] : bindings) {
    if (name != kBoundForm && std::ranges::count(names, name.substr(name.rfind('.') + 1)) == 0) {
      schedule_error("there is no param or const called " + name, {},
                     names.empty() ? "the file has none; sizes are given with --size"
                                   : suggest(name, names, "those that can be set are"));
    }
  }
}

}  // namespace plait
