#include "ir/print.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "ir/exits.h"
#include "ir/index.h"
#include "ir/math.h"
#include "layout/layout.h"

namespace plait {
namespace {

// A graph can be exponentially longer as text.
constexpr int kMostNodesInALine = 4000;

enum Precedence : uint8_t { kOr, kAnd, kNot, kCompare, kBitOr, kBitXor, kBitAnd, kShift, kSum, kProduct, kUnary };

struct Infix {
  Op op;
  std::string_view text;
  Precedence precedence;
};

constexpr std::array<Infix, 15> kInfixes = {{{Op::Add, "+", kSum},
                                             {Op::Sub, "-", kSum},
                                             {Op::Mul, "*", kProduct},
                                             {Op::Div, "/", kProduct},
                                             {Op::Mod, "%", kProduct},
                                             {Op::BitAnd, "&", kBitAnd},
                                             {Op::BitOr, "|", kBitOr},
                                             {Op::BitXor, "^", kBitXor},
                                             {Op::Shl, "<<", kShift},
                                             {Op::Shr, ">>", kShift},
                                             {Op::Eq, "==", kCompare},
                                             {Op::Lt, "<", kCompare},
                                             {Op::Le, "<=", kCompare},
                                             {Op::And, "and", kAnd},
                                             {Op::Or, "or", kOr}}};

std::string_view function_name(Op op) {
  static const std::map<Op, std::string_view> kNames = {
      {Op::Min, "min"},           {Op::Max, "max"},          {Op::Abs, "abs"},       {Op::Floor, "floor"},
      {Op::Ceil, "ceil"},         {Op::Round, "round"},      {Op::Sqrt, "sqrt"},     {Op::Fma, "fma"},
      {Op::PopCount, "popcount"}, {Op::LeadingZeros, "clz"}, {Op::Select, "select"}, {Op::Tuple, ""}};
  return is_transcendental(op) ? math_function(op).name : kNames.at(op);
}

std::string constant_text(const Expr& e) {
  if (e.scalar() == Scalar::Bool) return is_true(e) ? "true" : "false";
  if (e.scalar() == Scalar::U64) return std::to_string(static_cast<uint64_t>(e->value));
  if (!is_float(e.scalar())) return std::to_string(e->value);
  const double value = decode_float(e.scalar(), e->value);
  return e.scalar() == Scalar::F64 ? fmt::format("{}", value) : fmt::format("{}", static_cast<float>(value));
}

std::string bracket(const std::string& text, bool needed) { return needed ? "(" + text + ")" : text; }

class Printer {
 public:
  std::string line(const Expr& e) {
    budget_ = kMostNodesInALine;
    return text(e, kOr);
  }

  std::string nest(const Nest& nest) {
    nest_ = &nest;
    for (const Parameter& parameter : nest.signature.parameters) taken_.insert(parameter.name);
    for (const Size& size : nest.signature.sizes) taken_.insert(size.name);
    if (!nest.entry.empty()) block("entry", nest.entry);
    block("kernel " + nest.signature.name, nest.body);
    return out_;
  }

 private:
  std::string name(const std::string& unique) {
    const auto found = shown_.find(unique);
    return found == shown_.end() ? plain_name(unique) : found->second;
  }

  // A name that would hide another gets a prime.
  std::string declare(const std::string& unique) {
    std::string shown = plain_name(unique);
    while (!taken_.insert(shown).second) shown += "'";
    return shown_[unique] = shown;
  }

  std::string list(const Exprs& items) {
    std::vector<std::string> texts;
    for (const Expr& item : items) texts.push_back(text(item, kOr));
    return fmt::format("{}", fmt::join(texts, ", "));
  }

  std::string sum(const Linear& linear, int context) {
    std::vector<std::tuple<bool, int64_t, std::string>> terms;
    for (const auto& [atom, factor] : linear.terms) {
      const bool plain = factor == 1 || (factor == -1 && linear.terms.size() > 1);
      terms.emplace_back(factor < 0, -std::abs(factor), text(atom, plain ? kProduct : kUnary));
    }
    std::ranges::sort(terms);
    const bool offset_leads = terms.empty() || (std::get<0>(terms[0]) && linear.offset > 0);
    std::string out = offset_leads ? std::to_string(linear.offset) : "";
    for (const auto& [negative, size, atom] : terms) {
      if (!out.empty()) out += negative ? " - " : " + ";
      if (out.empty() && negative) out += "-";
      out += size == -1 ? atom : fmt::format("{} * {}", -size, atom);
    }
    if (!offset_leads && linear.offset != 0)
      out += fmt::format(" {} {}", linear.offset < 0 ? '-' : '+', std::abs(linear.offset));
    const bool single = terms.size() + (linear.offset != 0 ? 1 : 0) <= 1;
    return bracket(out, context > (single ? kProduct : kSum));
  }

  // Puts what is subtracted on the left, so that N - i - 1 >= 0 reads i < N.
  std::string comparison(const Expr& e, std::string_view relation) {
    const Linear whole(e);
    Linear left;
    Linear right;
    for (const auto& [atom, factor] : whole.terms) (factor < 0 ? left : right).add(atom, std::abs(factor));
    if (left.terms.empty()) {
      return fmt::format("{} {} {}", sum(right, kSum), relation == "<=" ? ">=" : relation, -whole.offset);
    }
    const bool strict = relation == "<=" && (whole.offset < 0 || right.terms.empty());
    right.offset = whole.offset + (strict ? 1 : 0);
    return fmt::format("{} {} {}", sum(left, kSum), strict ? "<" : relation, sum(right, kSum));
  }

  std::string cell(const std::string& buffer, const Exprs& indices, int lanes, const Expr& predicate) {
    std::string inside = list(indices);
    if (lanes > 1) inside += fmt::format(" ..+{}", lanes);
    if (!is_true(predicate)) inside += " if " + text(predicate, kOr);
    return inside.empty() ? name(buffer) : fmt::format("{}[{}]", name(buffer), inside);
  }

  std::string field(const Expr& e) {
    static constexpr std::array kFields = {"present",   "address",     "device", "rank",  "type",
                                           "has_shape", "has_strides", "extent", "stride"};
    const std::string base = fmt::format("{}.{}", e->name, kFields.at(e->value));
    return e->numbers.empty() ? base : fmt::format("{}({})", base, e->numbers[0]);
  }

  std::string range_text(const Expr& lo, const Expr& hi) {
    const Expr going = going_of(hi);
    const std::string end = without_exit(hi) == kEndless ? "" : text(without_exit(hi), kSum);
    return text(lo, kSum) + ".." + end + (is_true(going) ? "" : " while " + text(going, kOr));
  }

  std::string text(const Expr& e, int context) {
    if (--budget_ < 0) return "...";
    if (const auto* infix = std::ranges::find(kInfixes, e->op, &Infix::op); infix != kInfixes.end()) {
      const std::string_view sign = e.is(Op::Div) && !is_float(e.scalar()) ? "//" : infix->text;
      const std::string left = text(e[0], infix->precedence);
      const int right = infix->precedence + (e.is(Op::And) || e.is(Op::Or) ? 0 : 1);
      return bracket(fmt::format("{} {} {}", left, sign, text(e[1], right)), context > infix->precedence);
    }
    switch (e->op) {
      case Op::Const: return constant_text(e);
      case Op::Var: return name(e->name);
      case Op::Sum: return sum(Linear(e), context);
      case Op::NonNeg: return bracket(comparison(e[0], "<="), context > kCompare);
      case Op::IsZero: return bracket(comparison(e[0], "=="), context > kCompare);
      case Op::Neg: return "-" + text(e[0], kUnary);
      case Op::Not:
        if (e[0].is(Op::IsZero)) return bracket(comparison(e[0][0], "!="), context > kCompare);
        return bracket("not " + text(e[0], kNot), context > kNot);
      case Op::Cast:
        if (to_string(e.scalar()) == to_string(e[0].scalar())) return text(e[0], context);
        return fmt::format("{}({})", to_string(e.scalar()), text(e[0], kOr));
      case Op::Bitcast: return fmt::format("bitcast({}, {})", to_string(e.scalar()), text(e[0], kOr));
      case Op::Opaque:
      case Op::Inlined: return text(e[0], context);
      case Op::Checked: return fmt::format("checked({})", text(e[0], kOr));
      case Op::Load: return cell(e->name, indices_of(e), e.lanes(), e->args.back());
      case Op::Gather: return "gather " + cell(e->name, {e[0], e[1]}, 1, e[2]);
      case Op::Dot: return fmt::format("dot({})", list(e->args));
      case Op::Broadcast: return fmt::format("x{}({})", e.lanes(), text(e[0], kOr));
      case Op::Shuffle: return fmt::format("shuffle({}; {})", list(e->args), fmt::join(e->numbers, " "));
      case Op::Field: return field(e);
      case Op::Member: return fmt::format("{}.{}", text(e[0], kUnary), e->value);
      case Op::Trips: return text(e[1], context);
      case Op::Tree: return fmt::format("tree({} at {})", text(e[0], kOr), text(e[1], kOr));
      case Op::Reduce: {
        const std::string range = range_text(e[1], e[2]);
        return fmt::format("fold({0} = {1}; {0} = {2} for {3} in {4})", text(e[3], kOr), text(e[4], kOr),
                           text(e[5], kOr), text(e[0], kOr), e->value != 0 ? "reversed(" + range + ")" : range);
      }
      default: return fmt::format("{}({})", function_name(e->op), list(e->args));
    }
  }

  void emit(const std::string& text) { out_ += std::string(2 * depth_, ' ') + text + "\n"; }

  void statements(const Body& body) {
    const auto outside = taken_;
    ++depth_;
    for (const Stmt& stmt : body) {
      budget_ = kMostNodesInALine;
      std::visit([this](const auto& node) { print(node); }, static_cast<const Stmt::variant&>(stmt));
    }
    --depth_;
    taken_ = outside;
  }

  void block(const std::string& head, const Body& body) {
    emit(head + " {");
    statements(body);
    emit("}");
  }

  void print(const For& loop) {
    const std::string range = range_text(loop.lo, loop.hi);
    const std::string var = declare(loop.var->name);
    std::string head = fmt::format("for {} in {}", var, range);
    if (loop.binding == Binding::Launch) {
      head = "launch";
    } else if (loop.binding != Binding::None) {
      head += fmt::format(" on {}", to_string(loop.binding));
    } else if (loop.kind != LoopKind::Serial && loop.pieces.empty()) {
      head += fmt::format(" {}", to_string(loop.kind));
      if (loop.only_if) head += " if its rows are apart";
    }
    if (!loop.pieces.empty())
      head +=
          loop.members == 2 ? " fused with the next as" : fmt::format(" fused with the next {} as", loop.members - 1);
    for (const FusedPiece& piece : loop.pieces) {
      head += " " + plain_name(piece.var->name);
      if (piece.kind != LoopKind::Serial)
        head += fmt::format(" ({})", piece.binding != Binding::None ? to_string(piece.binding) : to_string(piece.kind));
    }
    block(head, loop.body);
    taken_.erase(var);
  }

  void print(const If& branch) {
    emit("if " + line(branch.condition) + " {");
    statements(branch.body);
    if (!branch.otherwise.empty()) {
      emit("} else {");
      statements(branch.otherwise);
    }
    emit("}");
  }

  void print(const Let& let) {
    const std::string value = line(let.value);
    const bool is_unique = plain_name(let.var->name) == let.var->name;
    emit(fmt::format("let {} = {}", is_unique ? let.var->name : declare(let.var->name), value));
  }

  void print(const Allocate& allocate) {
    std::string head = fmt::format("var {}: {}", declare(allocate.name), to_string(allocate.scalar));
    const Exprs extents = allocate.elements ? Exprs{allocate.elements} : allocate.extents;
    head += extents.empty() ? shape(nest_->storage.at(allocate.name)) : "[" + list(extents) + "]";
    if (allocate.memory != Memory::Auto) head += fmt::format(" in {}", to_string(allocate.memory));
    if (const auto storage = nest_->storage.find(allocate.name); storage != nest_->storage.end()) {
      if (storage->second.swizzle != 0) head += fmt::format(", swizzled by {}", storage->second.swizzle);
      if (storage->second.owners) head += " as " + to_string(*storage->second.owners);
    }
    emit(head);
    --depth_;
    statements(allocate.body);
    ++depth_;
  }

  std::string shape(const Storage& storage) {
    if (storage.extents.empty()) return "";
    std::vector<std::string> extents;
    for (size_t d = 0; d < storage.extents.size(); ++d) {
      extents.push_back(storage.folds[d] != 0 ? fmt::format("ring of {}", storage.folds[d]) : line(storage.extents[d]));
    }
    std::string out = fmt::format("[{}]", fmt::join(extents, ", "));
    if (!std::ranges::all_of(storage.corner, is_false)) out += " from (" + list(storage.corner) + ")";
    std::vector<std::string> order;
    bool plain = true;
    for (const StoredDimension& dimension : storage.layout) {
      plain = plain && dimension.dimension == order.size() && dimension.multiple == 1;
      order.push_back(dimension.name);
    }
    return plain ? out : out + fmt::format(" stored as ({})", fmt::join(order, ", "));
  }

  void print(const Store& store) {
    const std::string target =
        store.offsets ? "scatter " + cell(store.buffer, {store.indices[0], store.offsets}, 1, store.predicate)
                      : cell(store.buffer, store.indices, store.value.lanes(), store.predicate);
    emit(fmt::format("{}{} = {}", store.atomic ? "atomic " : "", target, line(store.value)));
  }

  void print(const Assert& check) { emit(fmt::format("check {}, \"{}\"", line(check.condition), check.message)); }
  void print(const Break& /*exit*/) { emit("break"); }
  void print(const Prefetch& hint) { emit("prefetch " + cell(hint.buffer, hint.indices, 1, boolean(true))); }
  void print(const Count& count) { emit(fmt::format("count {}, {}", count.counter, line(count.amount))); }

  void print(const Invoke& invoke) {
    Exprs values;
    for (const auto& [name, value] : invoke.arguments) values.push_back(value);
    emit(fmt::format("group {}({})", invoke.name, list(values)));
  }

  void print(const DeviceStep& step) {
    static constexpr std::array kNames = {"barrier",    "exchange",   "load_matrices", "mma",         "load_wide",
                                          "store_wide", "copy_async", "commit_copies", "await_copies"};
    Exprs operands = step.operands;
    if (step.count != 0) operands.emplace_back(step.count);
    emit(fmt::format("{}{}{}({})", list(step.results), step.results.empty() ? "" : " = ",
                     kNames.at(static_cast<size_t>(step.kind)), list(operands)));
  }

  const Nest* nest_ = nullptr;
  std::map<std::string, std::string> shown_;
  std::set<std::string> taken_;
  std::string out_;
  size_t depth_ = 0;
  int budget_ = kMostNodesInALine;
};

}  // namespace

std::string to_string(const Expr& e) { return Printer().line(e); }
std::string to_string(const Nest& nest) { return Printer().nest(nest); }

}  // namespace plait
