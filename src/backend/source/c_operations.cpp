// An operation is a C operator where that means exactly the same, and otherwise a function. On vectors, what the
// extensions lack is a loop over the lanes, which C compilers know how to turn back into one instruction.
#include "backend/source/c_operations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "backend/source/c_text.h"

namespace plait {
namespace {

struct Spelling {
  const char* name;
  const char* symbol = nullptr;
};

const Spelling& spelling_of(Op op) {
  static const std::map<Op, Spelling> kSpellings = {
      {Op::Add, {"add", "+"}},    {Op::Sub, {"sub", "-"}},    {Op::Mul, {"mul", "*"}},    {Op::Div, {"div", "/"}},
      {Op::Mod, {"mod"}},         {Op::Min, {"min", "<"}},    {Op::Max, {"max", ">"}},    {Op::BitAnd, {"and", "&"}},
      {Op::BitOr, {"or", "|"}},   {Op::BitXor, {"xor", "^"}}, {Op::Shl, {"shl", "<<"}},   {Op::Shr, {"shr", ">>"}},
      {Op::Neg, {"neg", "-"}},    {Op::Abs, {"abs"}},         {Op::Floor, {"floor"}},     {Op::Ceil, {"ceil"}},
      {Op::Round, {"nearbyint"}}, {Op::Sqrt, {"sqrt"}},       {Op::Fma, {"fma"}},         {Op::Eq, {"eq", "=="}},
      {Op::Lt, {"lt", "<"}},      {Op::Le, {"le", "<="}},     {Op::And, {"and", "&"}},    {Op::Or, {"or", "|"}},
      {Op::Select, {"select"}},   {Op::Not, {"not"}},         {Op::Cast, {"cast"}},       {Op::Bitcast, {"bitcast"}},
      {Op::NonNeg, {"nonneg"}},   {Op::IsZero, {"iszero"}},   {Op::Broadcast, {"splat"}},
  };
  const auto found = kSpellings.find(op);
  if (found == kSpellings.end()) internal_error("an operation is left unlowered");
  return found->second;
}

Scalar integer_as_wide_as(Scalar scalar, bool has_sign) {
  const int step = std::countr_zero(static_cast<unsigned>(bytes_of(scalar)));
  return static_cast<Scalar>(static_cast<int>(has_sign ? Scalar::I8 : Scalar::U8) + step);
}

Scalar lane_of(Scalar scalar) { return scalar == Scalar::Bool ? Scalar::I32 : scalar; }
unsigned held_lanes(ValueType value) { return std::bit_ceil(static_cast<unsigned>(value.lanes)); }
bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Le; }

// Whether C's own conversion gives the language's result.
bool converts_plainly(Scalar to, Scalar from) {
  return to != Scalar::Bool && !is_half(to) && !is_half(from) && (is_float(to) || !is_float(from));
}

Operand lane_at(const Operand& operand) {
  if (operand.type.lanes == 1) return operand;
  const Scalar scalar = operand.type.scalar;
  return {scalar == Scalar::Bool ? fmt::format("({}[i] != 0)", operand.text) : operand.text + "[i]", {scalar}};
}

// The operation as a C operator; empty if there is none.
std::string as_operator(Op op, ValueType result, const Operands& operands) {
  const std::string& a = operands[0].text;
  const std::string& b = operands.back().text;
  const Scalar scalar = operands[0].type.scalar;
  const bool is_single = result.lanes == 1;
  const auto infix = [&](const char* symbol) { return fmt::format("({} {} {})", a, symbol, b); };
  const bool cannot_overflow = is_float(scalar) || scalar == Scalar::Index;
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return cannot_overflow ? infix(spelling_of(op).symbol) : "";
    case Op::Div: return is_float(scalar) ? infix("/") : "";
    case Op::Neg: return cannot_overflow ? fmt::format("(-{})", a) : "";
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return infix(spelling_of(op).symbol);
    case Op::And: return infix(is_single ? "&&" : "&");
    case Op::Or: return infix(is_single ? "||" : "|");
    case Op::Not: return fmt::format("({}{})", is_single && scalar == Scalar::Bool ? "!" : "~", a);
    default: break;
  }
  if (!is_single) return "";
  if (is_comparison(op)) return infix(spelling_of(op).symbol);
  if (op == Op::NonNeg || op == Op::IsZero) return fmt::format("({} {} 0)", a, op == Op::NonNeg ? ">=" : "==");
  if (op == Op::Select) return fmt::format("(({})({} ? {} : {}))", c_type(result.scalar), a, operands[1].text, b);
  if (op == Op::Cast && converts_plainly(result.scalar, scalar))
    return fmt::format("(({}){})", c_type(result.scalar), a);
  return "";
}

std::string float_body(Op op, Scalar scalar) {
  const char* suffix = scalar == Scalar::F32 ? "f" : "";
  switch (op) {
    case Op::Min: return "return a != a || a < b || (a == b && __builtin_signbit(a)) ? a : b;";
    case Op::Max: return "return a != a || a > b || (a == b && __builtin_signbit(b)) ? a : b;";
    case Op::Abs: return fmt::format("return __builtin_fabs{}(a);", suffix);
    default:
      return fmt::format("return __builtin_{}{}({});", spelling_of(op).name, suffix, op == Op::Fma ? "a, b, c" : "a");
  }
}

std::string integer_body(Op op, Scalar scalar) {
  // Unsigned arithmetic wraps, once it is wide enough not to be promoted to int.
  const char* wide = bits_of(scalar) == 64 ? "(uint64_t)" : "(uint32_t)";
  const char* symbol = spelling_of(op).symbol;
  const bool has_sign = is_signed(scalar);
  switch (op) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul: return fmt::format("return {0}a {1} {0}b;", wide, symbol);
    case Op::Div:
      if (!has_sign) return "return b == 0 ? 0 : a / b;";
      return fmt::format("if (b == -1) return -{}a;\nreturn b == 0 ? 0 : a / b - (a % b != 0 && (a ^ b) < 0);", wide);
    case Op::Mod:
      if (!has_sign) return "return b == 0 ? 0 : a % b;";
      return "return b == 0 || b == -1 ? 0 : a % b + (a % b != 0 && (a ^ b) < 0 ? b : 0);";
    case Op::Min:
    case Op::Max: return fmt::format("return a {} b ? a : b;", symbol);
    case Op::Shl:
    case Op::Shr: return fmt::format("return {}a {} (b & {});", op == Op::Shl ? wide : "", symbol, bits_of(scalar) - 1);
    case Op::Neg: return fmt::format("return -{}a;", wide);
    case Op::Abs: return has_sign ? fmt::format("return a < 0 ? -{0}a : {0}a;", wide) : "return a;";
    default: internal_error("an integer operation is left unlowered");
  }
}

constexpr const char* kWidenHalf = R"(union { uint32_t bits; float value; } r = {(uint32_t)(a & 0x7fff) << 13};
if ((a & 0x7c00) == 0x7c00) r.bits |= 0x7f800000u; else r.value *= 0x1p112f;
r.bits |= (uint32_t)(a & 0x8000) << 16;
return r.value;)";

constexpr const char* kNarrowToHalf = R"(union { float value; uint32_t bits; } x = {a};
const uint32_t sign = (x.bits >> 16) & 0x8000, size = x.bits & 0x7fffffff;
if (size >= 0x477ff000) return sign | (a != a ? 0x7e00 : 0x7c00);
if (size < 0x38800000) return sign | (uint32_t)__builtin_nearbyintf(__builtin_fabsf(a) * 0x1p24f);
return sign | ((size - 0x38000000 + 0xfff + ((size >> 13) & 1)) >> 13);)";

}  // namespace

std::string ValueType::tag() const {
  const std::string_view name = to_string(scalar == Scalar::Index ? Scalar::I64 : scalar);
  return lanes == 1 ? std::string(name) : fmt::format("{}x{}", name, lanes);
}

std::string COperations::type(ValueType value) {
  if (value.lanes == 1) return c_type(value.scalar);
  const Scalar lane = lane_of(value.scalar);
  const std::string name = "plait_" + value.tag();
  if (defined_.insert(name).second)
    definitions_ += fmt::format("typedef {} {} __attribute__((vector_size({})));\n\n", c_type(lane), name,
                                held_lanes(value) * bytes_of(lane));
  return name;
}

std::string COperations::define(const std::string& result, const std::string& name, const std::string& parameters,
                                const std::string& body) {
  if (!defined_.insert(name).second) return name;
  definitions_ +=
      fmt::format("static inline __attribute__((always_inline)) {} {}({}) {{\n  ", result, name, parameters);
  for (const char c : body) definitions_ += c == '\n' ? "\n  " : std::string(1, c);
  definitions_ += "\n}\n\n";
  return name;
}

std::string COperations::constant(ValueType value, int64_t bits) {
  const Scalar scalar = value.scalar;
  if (value.lanes > 1) return apply(Op::Broadcast, value, {{constant({scalar}, bits), {scalar}}});
  if (scalar == Scalar::U32 || scalar == Scalar::U64) return fmt::format("{}u", static_cast<uint64_t>(bits));
  if (!is_float(scalar) || is_half(scalar))
    return bits == INT64_MIN ? "INT64_MIN" : bits < 0 ? fmt::format("({})", bits) : std::to_string(bits);
  const double number = decode_float(scalar, bits);
  if (!std::isfinite(number)) {
    const ValueType pattern{integer_as_wide_as(scalar, false)};
    return apply(Op::Bitcast, value, {{fmt::format("{:#x}u", static_cast<uint64_t>(bits)), pattern}});
  }
  std::string text = scalar == Scalar::F32 ? fmt::format("{}", static_cast<float>(number)) : fmt::format("{}", number);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  if (scalar == Scalar::F32) text += "f";
  return std::signbit(number) ? "(" + text + ")" : text;
}

std::string COperations::apply(Op op, ValueType result, const Operands& operands) {
  if ((op == Op::Min || op == Op::Max) && operands.size() > 2)
    return apply(op, result, {{apply(op, result, {operands.begin(), operands.end() - 1}), result}, operands.back()});
  if (std::string text = as_operator(op, result, operands); !text.empty()) return text;
  const ValueType first = operands[0].type;
  const ValueType last = operands.back().type;
  std::string name = fmt::format("plait_{}_{}", spelling_of(op).name, (is_comparison(op) ? first : result).tag());
  if (op == Op::Cast || op == Op::Bitcast || op == Op::Select) name += "_from_" + first.tag();
  if (op == Op::Shl || op == Op::Shr) name += "_by_" + last.tag();
  std::vector<std::string> texts;
  std::vector<std::string> parameters;
  Operands formals;
  for (const Operand& operand : operands) {
    texts.push_back(operand.text);
    formals.push_back({std::string(1, static_cast<char>('a' + formals.size())), operand.type});
    parameters.push_back(type(operand.type) + " " + formals.back().text);
  }
  if (!defined_.contains(name)) {
    const std::string body =
        result.lanes == 1 ? scalar_body(op, result.scalar, first.scalar) : vector_body(op, result, formals);
    define(type(result), name, fmt::format("{}", fmt::join(parameters, ", ")), body);
  }
  return fmt::format("{}({})", name, fmt::join(texts, ", "));
}

std::string COperations::scalar_body(Op op, Scalar result, Scalar operand) {
  if (op == Op::Cast) return cast_body(result, operand);
  if (op == Op::Bitcast) return fmt::format("{} r;\n__builtin_memcpy(&r, &a, sizeof r);\nreturn r;", c_type(result));
  return is_float(operand) ? float_body(op, operand) : integer_body(op, operand);
}

std::string COperations::cast_body(Scalar to, Scalar from) {
  if (from == Scalar::F16) return kWidenHalf;
  if (to == Scalar::F16) return kNarrowToHalf;
  if (to == Scalar::Bool) return "return a != 0;";
  // The lowest value and one past the highest are exact in either float.
  const auto as_float = [&](__int128 n) { return constant({from}, encode_float(from, static_cast<double>(n))); };
  const auto as_result = [&](__int128 n) { return constant({to}, static_cast<int64_t>(n)); };
  return fmt::format("return a != a ? 0 : a <= {} ? {} : a >= {} ? {} : ({})a;", as_float(lowest_of(to)),
                     as_result(lowest_of(to)), as_float(highest_of(to) + 1), as_result(highest_of(to)), c_type(to));
}

std::string COperations::vector_body(Op op, ValueType result, const Operands& formals) {
  const std::string vector = type(result);
  const Scalar operand = formals[0].type.scalar;
  const auto integers = [&](bool has_sign) {
    return type({integer_as_wide_as(lane_of(result.scalar), has_sign), result.lanes});
  };
  if (op == Op::Broadcast) {
    const std::vector<std::string> lanes(held_lanes(result), operand == Scalar::Bool ? "-a" : "a");
    return fmt::format("return ({}){{{}}};", vector, fmt::join(lanes, ", "));
  }
  if (op == Op::Select && formals[0].type.lanes == 1) return "return a ? b : c;";
  if (op == Op::Select)
    return fmt::format("const {1} m = __builtin_convertvector(a, {1});\nreturn ({0})((m & ({1})b) | (~m & ({1})c));",
                       vector, integers(true));
  // GCC 12 can crash on these as loops over the lanes.
  if ((op == Op::Min || op == Op::Max) && is_float(operand) && !is_half(operand)) {
    return fmt::format(
        "const {1} m = (a != a) | (a {2} b) | ((a == b) & (({1}){3} < 0));\nreturn ({0})((m & ({1})a) | (~m & "
        "({1})b));",
        vector, integers(true), spelling_of(op).symbol, op == Op::Min ? "a" : "b");
  }
  if (operand != Scalar::Bool) {
    if (op == Op::Add || op == Op::Sub || op == Op::Mul)
      return fmt::format("return ({0})(({1})a {2} ({1})b);", vector, integers(false), spelling_of(op).symbol);
    if (is_comparison(op))
      return fmt::format("return __builtin_convertvector(a {} b, {});", spelling_of(op).symbol, vector);
    if (op == Op::Bitcast && result.scalar != Scalar::Bool) return fmt::format("return ({})a;", vector);
    if (op == Op::Cast && converts_plainly(result.scalar, operand))
      return fmt::format("return __builtin_convertvector(a, {});", vector);
  }
  Operands lanes;
  for (const Operand& formal : formals) lanes.push_back(lane_at(formal));
  return fmt::format("{} r = {{0}};\nfor (int i = 0; i < {}; ++i) r[i] = {}{};\nreturn r;", vector, held_lanes(result),
                     result.scalar == Scalar::Bool ? "-" : "", apply(op, {result.scalar}, lanes));
}

std::string COperations::load(ValueType value, const CellAccess& access) { return transfer({}, value, access); }

std::string COperations::store(const Operand& value, const CellAccess& access) {
  return transfer({value}, value.type, access);
}

std::string COperations::transfer(const Operands& stored, ValueType value, const CellAccess& access) {
  const bool writes = !stored.empty();
  const bool is_bool = value.scalar == Scalar::Bool;
  std::string name = fmt::format("plait_{}_{}", writes ? "store" : "load", value.tag());
  std::string parameters = fmt::format("{}{}* p", writes ? "" : "const ", c_type(value.scalar));
  std::string arguments = access.address;
  const auto add = [&](const Operands& operands, const std::string& formal) {
    if (operands.empty()) return;
    if (formal != "r") name += fmt::format("_{}_{}", formal, operands[0].type.tag());
    parameters += fmt::format(", {} {}", type(operands[0].type), formal);
    arguments += ", " + operands[0].text;
  };
  add(stored, "r");
  add(access.offsets, "at");
  add(access.predicate, "where");

  const std::string cell = access.offsets.empty() ? "p[i]" : "p[at[i]]";
  const std::string test = access.predicate.empty() ? "" : lane_at({"where", access.predicate[0].type}).text;
  std::string body;
  if (is_bool || !access.offsets.empty() || (!test.empty() && access.predicate[0].type.lanes > 1)) {
    body = fmt::format(
        "for (int i = 0; i < {}; ++i) {}{};", value.lanes, test.empty() ? "" : "if (" + test + ") ",
        writes ? cell + (is_bool ? " = r[i] != 0" : " = r[i]") : "r[i] = " + (is_bool ? "-(" + cell + " != 0)" : cell));
  } else {
    body = fmt::format("{}__builtin_memcpy({}, {});", test.empty() ? "" : "if (where) ", writes ? "p, &r" : "&r, p",
                       value.lanes * bytes_of(value.scalar));
  }
  if (!writes) body = fmt::format("{} r = {{0}};\n{}\nreturn r;", type(value), body);
  return fmt::format("{}({})", define(writes ? "void" : type(value), name, parameters, body), arguments);
}

}  // namespace plait
