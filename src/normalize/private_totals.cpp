// A loop whose iterations meet only in sums, as the pairs of a force computation or a histogram do, is cut into parts.
// Each part adds to copies of its own, and the copies are added up after the loop.
#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// The parts take blocks of iterations in turn, so that they share a triangle evenly.
constexpr int64_t kRounds = 8;
constexpr int64_t kBlockOfAnOpenLoop = 32;
// This many elements between two copies keep them on different cache lines.
constexpr int64_t kGap = 64;

class Privatizer {
 public:
  Privatizer(Form& form, std::span<const Statement> body, size_t depth)
      : form_(form), body_(body), depth_(depth), loop_(body[0].loops[depth]) {}

  // Whether its iterations would be independent with copies, and are not without.
  bool finds_totals() {
    if (body_.size() < 2 || constant_difference(loop_.hi, loop_.lo).value_or(kUnbounded) < kRounds || loop_.reversed ||
        !is_steady(loop_.lo) || !is_steady(loop_.hi) || !is_affine(loop_.hi - loop_.lo))
      return false;
    for (const Statement& writer : body_) {
      const Buffer& array = form_.buffer(writer.buffer);
      if (array.leading.size() > depth_ && is_used_only_here(array.name)) locals_.insert(array.name);
      if (locals_.contains(array.name) || totals_.contains(array.name) || has_own_elements(writer)) continue;
      const auto combine = free_update(writer);
      const auto agrees = [&](const Statement& other) {
        return other.buffer == array.name ? free_update(other) == combine : !reads(other, array.name);
      };
      if (!combine || array.leading.size() > depth_ || !std::ranges::all_of(body_, agrees) ||
          !form_.is_filled_before(writer) || !std::ranges::all_of(array.extents, is_steady))
        return false;
      totals_[array.name] = {&writer, *combine};
    }
    return !totals_.empty();
  }

  // What takes the loop's place.
  Statements cut(int64_t parts) {
    part_ = {variable(form_.unique("part")), 0, parts};
    const auto length = constant_difference(loop_.hi, loop_.lo);
    const int64_t block = length ? (*length - 1) / (parts * kRounds) + 1 : is_deep() ? 1 : kBlockOfAnOpenLoop;
    round_ = {variable(form_.unique("round")), 0, divide_up(loop_.hi - loop_.lo, parts * block)};
    Statements result;
    Statements after;
    for (auto& [name, total] : totals_) add_copies(total, result, after);
    for (Statement statement : body_) {
      Range& loop = statement.loops[depth_];
      loop.lo = loop_.lo + (round_.var * parts + part_.var) * block;
      loop.hi = min(loop.lo + block, loop_.hi);
      statement.loops.insert(statement.loops.begin() + static_cast<ptrdiff_t>(depth_), {part_, round_});
      statement.outer += 2;
      statement.pure += 2;
      const Expr target = moved(statement.target());
      statement.transform([&](const Expr& e) { return moved(e); });
      statement.buffer = target->name;
      statement.indices = indices_of(target);
      statement.used_where = moved(statement.used_where);
      result.push_back(std::move(statement));
    }
    for (const std::string& name : locals_) {
      for (Expr& e : form_.buffer(name).extents) e = moved(e);
    }
    for (const std::string& name : locals_) {
      Exprs& leading = form_.buffer(name).leading;
      leading.insert(leading.begin() + static_cast<ptrdiff_t>(depth_), {part_.var, round_.var});
    }
    std::ranges::move(after, std::back_inserter(result));
    return result;
  }

 private:
  struct Total {
    const Statement* writer = nullptr;
    Op combine = Op::Add;
    std::string copies;
  };

  // An array that was declared in the loop may have got users in another copy of it.
  [[nodiscard]] bool is_used_only_here(const std::string& name) const {
    const std::vector<size_t> users = form_.users(name);
    return &form_.statements()[users.front()] >= body_.data() && &form_.statements()[users.back()] <= &body_.back();
  }

  // A loop around two long ones is likely to be short.
  [[nodiscard]] bool is_deep() const {
    const auto is_long = [](const Range& loop) { return loop.lo && !constant_difference(loop.hi, loop.lo); };
    return std::ranges::any_of(body_, [&](const Statement& each) {
      return std::ranges::count_if(std::span(each.loops).subspan(depth_ + 1), is_long) > 1;
    });
  }

  [[nodiscard]] bool has_own_elements(const Statement& writer) const {
    const auto is_own = [&](size_t d) {
      return constant_difference(writer.indices[d], loop_.var) &&
             std::ranges::all_of(body_, [&](const Statement& user) {
               return std::ranges::all_of(accesses_in(user), [&](const Read& access) {
                 return access.load->name != writer.buffer || access.load[d] == writer.indices[d];
               });
             });
    };
    return std::ranges::any_of(std::views::iota(size_t{0}, writer.indices.size()), is_own);
  }

  // A statement over all elements of `array`, inside the loops around this one.
  Statement sweep(const std::string& stage, const Statement& beside, const Buffer& array, bool is_in_part) {
    Statement made{.stage = form_.unique(stage), .where = beside.where, .is_relaxed = true};
    made.loops.assign(beside.loops.begin(), beside.loops.begin() + static_cast<ptrdiff_t>(depth_));
    if (is_in_part) made.loops.push_back(part_);
    made.outer = made.loops.size();
    for (size_t d = 0; d < array.extents.size(); ++d)
      made.loops.push_back({variable(form_.unique("d" + std::to_string(d))), 0, array.extents[d]});
    made.pure = made.loops.size();
    return made;
  }

  [[nodiscard]] Expr in_copy(const Total& total, const Expr& part, std::span<const Expr> element) const {
    Exprs cell = variables_of(std::span(body_[0].loops).first(depth_));
    cell.push_back(part);
    cell.insert(cell.end(), element.begin(), element.end());
    if (element.empty()) cell.emplace_back(0);
    return load(total.copies, total.writer->value.scalar(), cell);
  }

  void add_copies(Total& total, Statements& before, Statements& after) {
    const Buffer array = form_.buffer(total.writer->buffer);
    total.copies = form_.unique(plain_name(array.name) + "_parts");
    Buffer copies{.name = total.copies,
                  .scalar = array.scalar,
                  .kind = BufferKind::Var,
                  .leading = variables_of(std::span(body_[0].loops).first(depth_)),
                  .dimensions = {"part"},
                  .extents = array.extents.empty() ? Exprs{1} : array.extents,
                  .where = total.writer->where};
    int64_t gap = kGap;
    for (const Expr& extent : std::span(copies.extents).subspan(1))
      gap = (gap - 1) / std::max<int64_t>(extent.integer().value_or(kGap / 8), 1) + 1;
    copies.extents[0] = copies.extents[0] + gap;
    for (size_t d = 0; d < copies.extents.size(); ++d) copies.dimensions.push_back("d" + std::to_string(d));
    copies.extents.insert(copies.extents.begin(), part_.hi);
    form_.algorithm.buffers[total.copies] = std::move(copies);

    Statement& clear = before.emplace_back(sweep(total.copies, *total.writer, array, true));
    clear.buffer = total.copies;
    clear.indices = indices_of(in_copy(total, part_.var, variables_of(std::span(clear.loops).subspan(clear.outer))));
    clear.value = neutral_of(total.combine, array.scalar);

    Statement& sum = after.emplace_back(sweep(plain_name(array.name) + "_total", *total.writer, array, false));
    const Exprs element = variables_of(std::span(sum.loops).subspan(depth_));
    sum.buffer = array.name;
    sum.indices = variables_of(std::span(sum.loops).first(array.leading.size()));
    sum.indices.insert(sum.indices.end(), element.begin(), element.end());
    const Range each{form_.new_loop(part_.var), 0, part_.hi};
    const Expr so_far = variable(form_.unique("total"), array.scalar);
    sum.value = fold(each, so_far, load(array.name, array.scalar, sum.indices),
                     apply(total.combine, {so_far, in_copy(total, each.var, element)}), true);
  }

  // `whole` with its accesses turned to the part's own copies and locals.
  [[nodiscard]] Expr moved(const Expr& whole) const {
    return plait::rewrite(whole, [&](const Expr& e) {
      if (!e.is(Op::Load)) return e;
      Exprs cell = indices_of(e);
      const size_t leading = form_.buffer(e->name).leading.size();
      if (totals_.contains(e->name)) return in_copy(totals_.at(e->name), part_.var, std::span(cell).subspan(leading));
      if (locals_.contains(e->name))
        cell.insert(cell.begin() + static_cast<ptrdiff_t>(depth_), {part_.var, round_.var});
      return load(e->name, e.scalar(), cell);
    });
  }

  Form& form_;
  std::span<const Statement> body_;
  size_t depth_;
  Range loop_;
  Range part_;
  Range round_;
  std::map<std::string, Total> totals_;
  std::set<std::string> locals_;
};

}  // namespace

void privatize_totals(Form& form, int64_t parts) {
  Statements result;
  for (size_t position = 0; position < form.statements().size();) {
    const Statement& first = form.statements()[position];
    const size_t begun = position > 0 ? loops_in_common(form.statements()[position - 1], first) : 0;
    size_t taken = 0;
    for (size_t depth = begun; depth < first.outer && taken == 0; ++depth) {
      const std::span<const Statement> body = form.body_of_loop(position, depth);
      Privatizer privatizer(form, body, depth);
      if (!privatizer.finds_totals()) continue;
      form.algorithm.parts = parts;
      if (parts == 1) return;
      std::ranges::move(privatizer.cut(parts), std::back_inserter(result));
      taken = body.size();
    }
    if (taken == 0) result.push_back(first);
    position += std::max<size_t>(taken, 1);
  }
  if (form.algorithm.parts == 0) return;
  form.statements() = std::move(result);
  form.tidy();
}

}  // namespace plait::normal
