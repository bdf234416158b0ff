#include "symbolic/term.h"

#include <algorithm>
#include <cmath>

#include "ir/algorithm.h"
#include "ir/evaluate.h"

namespace plait::symbolic {
namespace {

using Terms = std::span<const Term>;

// Relaxed floats are digested as rationals modulo this prime, in which a power of two is a rotation.
constexpr int kPrimeBits = 31;
constexpr int64_t kPrime = (int64_t{1} << kPrimeBits) - 1;

// A bool's digest is its value under 128 assignments. Any other has the width of its type, so that bitcasts keep it.
int64_t narrowed(Scalar scalar, uint64_t word) {
  return scalar == Scalar::Bool ? static_cast<int64_t>(word) : wrap_integer(scalar, static_cast<int64_t>(word));
}

Digest spread(Scalar scalar, uint64_t seed) { return {narrowed(scalar, mix(seed, 1)), narrowed(scalar, mix(seed, 2))}; }

// NaN payloads are not promised.
uint64_t identity_of_term(const Term& term, Scalar scalar) {
  if (term.is_constant && is_float(scalar) && std::isnan(decode_float(scalar, term.sample))) return 1;
  return mix(term.digest[0], term.digest[1]);
}

template <typename Lane>
Digest by_lane(const Lane& lane) {
  return {lane(0), lane(1)};
}

int64_t evaluate_on(Op op, Scalar result, Scalar operand, Terms args, const auto& part) {
  std::array<int64_t, 3> values{};
  for (size_t i = 0; i < args.size(); ++i) values[i] = part(args[i]);
  return evaluate(op, result, operand, {values.data(), args.size()});
}

bool is_ring_operation(Op op) {
  return op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg || op == Op::Fma;
}

// Whether its digest is just the operation on its operands' digests. Flipping a byte's top bit adds 128.
bool is_transparent(Op op, Scalar result, Scalar operand, Terms args) {
  if (op == Op::Bitcast) return true;
  if (!is_integer(result) || !is_integer(operand)) return false;
  if (op == Op::BitXor) return bytes_of(result) == 1 && args[1].is_constant && (args[1].sample & 0xff) == 0x80;
  return op == Op::Cast || op == Op::Abs || is_ring_operation(op);
}

int64_t residue(const Term& term, Scalar scalar, size_t lane) {
  const double value = term.is_constant ? decode_float(scalar, term.sample) : NAN;
  if (!std::isfinite(value)) return floor_mod(term.digest[lane], kPrime);
  int exponent = 0;
  const auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(value, &exponent), 53));
  return (floor_mod(mantissa, kPrime) << floor_mod(exponent - 53, kPrimeBits)) % kPrime;
}

int64_t in_field(Op op, Scalar scalar, Terms args, size_t lane) {
  const auto at = [&](size_t i) { return residue(args[i], scalar, lane); };
  if (op == Op::Neg) return floor_mod(-at(0), kPrime);
  if (op == Op::Add || op == Op::Sub) return floor_mod(at(0) + (op == Op::Add ? at(1) : -at(1)), kPrime);
  return ((at(0) * at(1)) + (op == Op::Fma ? at(2) : 0)) % kPrime;
}

// The operand that the result plainly is, if there is one.
const Term* decided_by_operand(Op op, Scalar operand, Terms args) {
  if (op == Op::Select) {
    if (args[0].is_constant) return &args[args[0].sample != 0 ? 1 : 2];
    return args[1].digest == args[2].digest ? &args[1] : nullptr;
  }
  for (size_t i = 0; i < 2 && (op == Op::And || op == Op::Or); ++i) {
    if (args[i].is_constant) return &args[(args[i].sample != 0) == (op == Op::Or) ? i : 1 - i];
  }
  // Adding -0 changes no bit but a NaN's payload.
  if (is_float(operand) && (op == Op::Add || op == Op::Sub || op == Op::Fma)) {
    const Terms added = op == Op::Fma ? args.first(2) : args.last(1);
    const auto sample = [](const Term& arg) { return arg.sample; };
    if (std::ranges::all_of(added, &Term::is_constant) && !args[op == Op::Fma ? 2 : 0].is_constant &&
        std::ranges::any_of(added, [&](const Term& arg) { return decode_float(operand, arg.sample) == 0; }) &&
        (op == Op::Add ? added[0].sample
                       : evaluate_on(op == Op::Fma ? Op::Mul : Op::Neg, operand, operand, added, sample)) ==
            encode_float(operand, -0.0))
      return &args[op == Op::Fma ? 2 : 0];
  }
  const bool changes_nothing = is_integer(operand) && (op == Op::Shl || op == Op::Shr || op == Op::Div) &&
                               args[1].is_constant && args[1].sample == (op == Op::Div ? 1 : 0);
  return changes_nothing ? args.data() : nullptr;
}

// (x + 0) + y has the bits of (x + y) + 0, and of no other sum. So a digest only says whether any zero was added.
bool is_plus_zero(const Term& term) { return term.is_constant && term.sample == 0; }

Digest flipped(const Digest& digest, Scalar scalar) {
  const Digest mark = spread(scalar, 0);
  return {digest[0] ^ mark[0], digest[1] ^ mark[1]};
}

Term without_zero(Term term, Scalar scalar) {
  if (term.has_zero) term.digest = flipped(term.digest, scalar);
  return term;
}

Term extreme_of(Op op, Scalar scalar, Terms args, Term result) {
  const int64_t neutral = neutral_of(op, scalar)->value;
  result.bound = neutral;
  for (size_t i = 0; i < 2; ++i) {
    const Term& arg = args[i];
    if (arg.is_constant && arg.sample == neutral) return args[1 - i];
    if (!arg.is_constant)
      result.operands += arg.extreme == op ? arg.operands : mix(identity_of_term(arg, scalar), static_cast<int>(op));
    if (arg.is_constant || arg.extreme == op)
      result.bound = evaluate(op, scalar, scalar, std::array{result.bound, arg.is_constant ? arg.sample : arg.bound});
  }
  result.extreme = op;
  result.digest = spread(scalar, mix(result.operands, identity_of_term(Term::constant(result.bound), scalar)));
  return result;
}

// The operand that the sample data chooses. If that is an extreme itself, another order would choose one of its parts.
Term chosen_extreme(Op op, Scalar scalar, Terms args, const Term& result) {
  const auto wins = [&](const Term& arg) {
    return arg.sample == result.sample || std::isnan(decode_float(scalar, arg.sample));
  };
  Term chosen = args[wins(args[0]) ? 0 : 1];
  chosen.steers = true;
  chosen.is_tied = chosen.is_tied || chosen.extreme == op ||
                   (std::ranges::all_of(args, wins) && (args[0].digest != args[1].digest || args[1].is_tied));
  return chosen;
}

}  // namespace

uint64_t mix(uint64_t a, uint64_t b) {
  uint64_t x = (a ^ (a >> 31)) * 0x9fb21c651e98df25ULL;
  x = ((x ^ (x >> 29)) + b + 0x632be59bd9b4e019ULL) * 0xd6e8feb86659fd93ULL;
  x = (x ^ (x >> 32)) * 0xbf58476d1ce4e5b9ULL;
  return x ^ (x >> 29);
}

Term Term::symbol(Scalar scalar, uint64_t identity, int64_t sample) {
  return {.sample = sample, .digest = spread(scalar, identity), .is_constant = false};
}

Digest Algebra::digest_of(Op op, Scalar result, Scalar operand, Terms args) const {
  if (is_transparent(op, result, operand, args)) {
    return by_lane([&](size_t lane) {
      return evaluate_on(op, result, operand, args, [lane](const Term& term) { return term.digest[lane]; });
    });
  }
  if (op == Op::Not) return by_lane([&](size_t lane) { return ~args[0].digest[lane]; });
  if (op == Op::And) return by_lane([&](size_t lane) { return args[0].digest[lane] & args[1].digest[lane]; });
  if (op == Op::Or) return by_lane([&](size_t lane) { return args[0].digest[lane] | args[1].digest[lane]; });
  if (is_relaxed_ && is_ring_operation(op)) {
    const Digest digest = by_lane([&](size_t lane) { return in_field(op, operand, args, lane); });
    // Adding zero leaves a digest that was never reduced as it is.
    const auto is_same = [&](const Term& arg) {
      return !arg.is_constant && digest == by_lane([&](size_t lane) { return residue(arg, operand, lane); });
    };
    const auto same = std::ranges::find_if(args, is_same);
    return same != args.end() ? same->digest : digest;
  }
  // Of a test and its negation, one stands for both.
  if (op == Op::Select && args[0].digest[0] < 0) {
    Term negation = args[0];
    negation.digest = digest_of(Op::Not, Scalar::Bool, Scalar::Bool, args.first(1));
    return digest_of(op, result, operand, std::array{negation, args[2], args[1]});
  }
  // Integers compare alike in any type that holds them.
  const bool compares_values = op >= Op::Eq && op <= Op::Le && is_integer(operand) && operand != Scalar::U64;
  uint64_t seed = mix(mix(static_cast<int>(op), static_cast<int>(result)),
                      static_cast<int>(compares_values ? Scalar::I64 : operand));
  // The order of two factors shows in no bit but a NaN's payload.
  const bool commutes = op == Op::Mul || op == Op::Fma;
  if (commutes)
    seed = mix(seed, mix(identity_of_term(args[0], operand), 0) + mix(identity_of_term(args[1], operand), 0));
  for (size_t i = commutes ? 2 : 0; i < args.size(); ++i) {
    const bool is_of_other_type = op == Op::Select ? i == 0 : i == 1 && (op == Op::Shl || op == Op::Shr);
    seed = mix(seed, identity_of_term(args[i], is_of_other_type ? Scalar::I64 : op == Op::Select ? result : operand));
  }
  return spread(result, seed);
}

Term Algebra::apply(Op op, Scalar result, Scalar operand, Terms args) {
  if (const Term* decided = decided_by_operand(op, operand, args)) return *decided;
  Term term = Term::constant(evaluate_on(op, result, operand, args, [](const Term& arg) { return arg.sample; }));
  for (const Term& arg : args) {
    term.is_constant = term.is_constant && arg.is_constant;
    term.steers = term.steers || arg.steers;
    term.is_rounded = term.is_rounded || arg.is_rounded;
    term.is_tied = term.is_tied || arg.is_tied;
    term.is_junk = term.is_junk || arg.is_junk;
  }
  if (term.is_constant) {
    if (is_relaxed_ && is_float(result) && is_ring_operation(op))
      term.is_rounded = term.is_rounded || in_field(op, operand, args, 0) != residue(term, result, 0);
    return term;
  }
  if ((op == Op::Min || op == Op::Max) && term.steers && is_float(result))
    return chosen_extreme(op, result, args, term);
  if ((op == Op::Min || op == Op::Max) && result != Scalar::Index) return extreme_of(op, result, args, term);

  if (op == Op::Add && is_float(result) && !is_relaxed_ &&
      (is_plus_zero(args[0]) || is_plus_zero(args[1]) || args[0].has_zero || args[1].has_zero)) {
    const std::array bare = {without_zero(args[0], result), without_zero(args[1], result)};
    const bool adds_zero = is_plus_zero(args[0]) || is_plus_zero(args[1]);
    term.digest =
        flipped(adds_zero ? bare[is_plus_zero(args[0]) ? 1 : 0].digest : digest_of(op, result, operand, bare), result);
    term.has_zero = true;
    return term;
  }
  term.digest = digest_of(op, result, operand, args);
  const auto as_constant = [&](int64_t bits) {
    return Term{.sample = bits, .digest = {bits, bits}, .is_rounded = term.is_rounded, .is_junk = term.is_junk};
  };
  if (result == Scalar::Index) return as_constant(term.sample);
  if (term.steers && !is_float(result)) {
    if (!is_relaxed_) return as_constant(term.sample);
    const auto key = static_cast<int64_t>(mix(identity_of_term(args[0], operand), args.back().digest[0]));
    return as_constant(decisions_.try_emplace({key, term.digest[0]}, term.sample).first->second);
  }
  // The symbols may have cancelled.
  const int64_t everywhere = result == Scalar::Bool ? -term.sample : term.sample;
  if (!is_float(result) && term.digest == Digest{everywhere, everywhere}) return as_constant(term.sample);
  for (const Term& arg : args) {
    if (result != operand || arg.is_constant || arg.digest != term.digest) continue;
    term.extreme = arg.extreme;
    term.operands = arg.operands;
    term.bound = arg.bound;
  }
  return term;
}

}  // namespace plait::symbolic
