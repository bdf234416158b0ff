#include "symbolic/checker.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "symbolic/runs.h"
#include "symbolic/steering.h"

namespace plait::symbolic {
namespace {

// Lowered code works out its own addresses, runs idle lanes, and may compute a let many times.
constexpr int64_t kLoweredWork = 16;

Call call_on(const Algorithm& algorithm, const Arguments& samples, bool on_samples) {
  const std::set<std::string> steering = steering_names(algorithm);
  const auto term_of = [&](const std::string& name, Scalar scalar, int64_t position, int64_t sample) {
    const bool steers = steering.contains(name);
    if (on_samples || (steers && !is_float(scalar))) return Term::constant(sample);
    // A search may keep either of two elements that are equal.
    Term term = Term::symbol(scalar, mix(std::hash<std::string>()(name), steers ? sample : position), sample);
    term.steers = steers;
    return term;
  };
  Call call;
  for (const auto& [name, value] : samples.scalars) call.scalars[name] = Term::constant(value);
  for (const Parameter& parameter : algorithm.signature.parameters) {
    const std::string& name = parameter.name;
    if (parameter.kind == Parameter::Kind::Scalar)
      call.scalars[name] = term_of(name, parameter.scalar, 0, samples.scalars.at(name));
    if (parameter.kind != Parameter::Kind::Array) continue;
    const Array& given = samples.arrays.at(name);
    const bool is_output = algorithm.buffers.at(name).kind == BufferKind::Output;
    TermArray& array = call.arrays[name] = {given.shape()};
    for (int64_t i = 0; i < given.count(); ++i)
      array.elements.emplace_back(term_of(name, given.scalar(), i, given.get(i))).is_junk = is_output;
  }
  return call;
}

bool agree(const Term& got, const Term& wanted, Scalar scalar) {
  if (got.digest == wanted.digest) return true;
  // Nothing exact can be said of constants that were summed in another order.
  if (got.is_rounded || wanted.is_rounded) return got.is_junk == wanted.is_junk;
  const bool is_tied = got.is_tied || wanted.is_tied;
  if (is_tied && got.sample == wanted.sample) return got.is_junk == wanted.is_junk;
  const auto is_nan = [&](const Term& term) {
    return (term.is_constant || is_tied) && is_float(scalar) && std::isnan(decode_float(scalar, term.sample));
  };
  return is_nan(got) && is_nan(wanted);
}

std::string difference(const Term& got, const Term& wanted, Scalar scalar) {
  if (got.is_junk) return "depends on memory that was never written, or that another thread writes";
  if (got.sample == wanted.sample) return "is another term, though the sample data does not show it";
  return fmt::format("is another term; on the sample data it is {}, not {}", format_element(scalar, got.sample),
                     format_element(scalar, wanted.sample));
}

}  // namespace

struct Checker::Expectation {
  Algebra algebra;
  Call before;
  Call after;
  std::string failure;
};

Checker::Checker(const Algorithm& algorithm, Arguments samples, int64_t most_steps)
    : algorithm_(algorithm), samples_(std::move(samples)), most_steps_(most_steps) {
  for (const Statement& statement : algorithm.statements) {
    Statement(statement).transform([&](const Expr& whole) {
      visit(whole, [&](const Expr& e) { return !(has_halves_ = has_halves_ || is_half(e.scalar())); });
      return whole;
    });
  }
  for (const Size& size : algorithm.signature.sizes) sizes_[size.name] = samples_.scalars.at(size.name);
  int64_t elements = 0;
  for (auto& [name, array] : samples_.arrays) {
    array = array.parts();
    elements += array.count();
  }
  if (elements > most_steps / kLoweredWork)
    throw Error(ErrorKind::Limit, "the arrays are too large to hold symbols", {}, "give smaller sizes");
}

Checker::~Checker() = default;

Checker::Expectation& Checker::expectation(bool on_samples) const {
  std::unique_ptr<Expectation>& kept = expectations_.at(on_samples ? 1 : 0);
  if (kept) return *kept;
  const Call call = call_on(algorithm_, samples_, on_samples);
  auto made = std::make_unique<Expectation>(Expectation{Algebra(!algorithm_.exact), call, call});
  try {
    run_algorithm(algorithm_, made->algebra, most_steps_, made->after);
  } catch (const Failure& failure) {
    made->failure = failure.message;
  } catch (const Fault& fault) {
    internal_error("the algorithm cannot be run on symbols: " + fault.message);
  }
  return *(kept = std::move(made));
}

const std::string& Checker::failure() const { return expectation(false).failure; }

bool Checker::shows_unwritten(const Witness& witness) const {
  for (const auto& [name, array] : expectation(false).after.arrays) {
    for (int64_t i = 0; i < std::ssize(array.elements); ++i) {
      const bool is_meant =
          !witness.iterations.empty() || (name == witness.array && samples_.arrays.at(name).cell_at(i) == witness.cell);
      if (array.elements[i].is_junk && is_meant) return failure().empty();
    }
  }
  return false;
}

bool Checker::meet_at_cell(const Nest& nest, const Witness& witness) const {
  Expectation& wanted = expectation(false);
  Call call = wanted.before;
  Watch watch{&witness, true};
  try {
    run_nest(nest, {}, watch, wanted.algebra, most_steps_ * kLoweredWork, call);
  } catch (const Failure&) {
    return false;
  } catch (const Fault&) {
    return false;
  }
  return watch.touched == watch.named;
}

std::string Checker::fault_in(const Nest& nest, const Placement& placement, const Witness* witness) const {
  // Halves are by then integer arithmetic on their bits, which no longer looks like the algorithm's.
  Expectation& wanted = expectation(has_halves_ && nest.phase >= Phase::Widened);
  Call call = wanted.before;
  Watch watch{witness};
  try {
    run_nest(nest, placement, watch, wanted.algebra, most_steps_ * kLoweredWork, call);
  } catch (const Failure& failure) {
    return wanted.failure.empty() ? "it fails where the algorithm does not: " + failure.message : "";
  } catch (const Fault& fault) {
    return fault.message;
  }
  if (!wanted.failure.empty()) return "it does not fail where the algorithm does: " + wanted.failure;
  for (const auto& [name, array] : call.arrays) {
    const Array& sample = samples_.arrays.at(name);
    const std::vector<Term>& meant = wanted.after.arrays.at(name).elements;
    for (int64_t i = 0; i < sample.count(); ++i) {
      if (agree(array.elements[i], meant[i], sample.scalar())) continue;
      return fmt::format("{}[{}] {}", name, fmt::join(sample.cell_at(i), ", "),
                         difference(array.elements[i], meant[i], sample.scalar()));
    }
  }
  return "";
}

}  // namespace plait::symbolic
