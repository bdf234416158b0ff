// A batch of small problems whose indices follow no affine pattern, such as Fourier transforms, has one pattern for the
// whole batch. Each problem then works on a local array, so that several can run side by side in lanes, and what the
// pattern costs to compute is looked up. So does a problem that goes over a few elements again and again.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

constexpr int64_t kSmallestBatch = 8;
constexpr double kLargestSliceBytes = 32 << 10;
// Lanes along so few elements would be mostly idle.
constexpr double kMostRevisitedElements = 15;
constexpr double kLargestTable = 1 << 16;

double trips_in(std::span<const Range> loops) {
  double trips = 1;
  for (const Range& loop : loops)
    trips *= static_cast<double>(loop.lo ? constant_difference(loop.hi, loop.lo).value_or(kUnbounded) : kUnbounded);
  return trips;
}

// The statements `first` to `last`, which are all of one outermost loop.
class Batch {
 public:
  Batch(Form& form, size_t first, size_t last)
      : form_(form), body_(form.statements().data() + first, last - first), loop_(body_[0].loops[0]) {}

  Statements run() {
    if (!is_steady(loop_.lo) || !is_steady(loop_.hi) || trips_in({&loop_, 1}) < kSmallestBatch)
      return {body_.begin(), body_.end()};
    for (Statement& statement : body_) {
      statement.value = with_tables(statement.value, statement);
      for (Expr& index : statement.indices) index = with_tables(index, statement);
    }
    bool has_small_state = false;
    for (const Statement& statement : body_) {
      const bool is_irregular = !std::ranges::all_of(statement.indices, is_exact);
      if ((is_irregular || revisits(statement, statement.target())) && is_worth_a_local(statement, statement.buffer) &&
          (is_irregular || form_.is_filled_before(statement))) {
        make_local(Buffer(form_.buffer(statement.buffer)), statement.where);
        has_small_state = has_small_state || !is_irregular;
      }
    }
    // Once the lanes take whole problems, what those only read would be gathered at each visit.
    for (const Statement& statement : has_small_state ? body_ : std::span<Statement>()) {
      for (const Read& read : reads_in(statement.value)) {
        const Buffer array = form_.buffer(read.load->name);
        if (array.kind == BufferKind::Input && reads(statement, array.name) && revisits(statement, read.load) &&
            is_worth_a_local(statement, array.name))
          make_local(array, statement.where);
      }
    }
    before_.insert(before_.end(), body_.begin(), body_.end());
    before_.insert(before_.end(), after_.begin(), after_.end());
    return std::move(before_);
  }

 private:
  Expr with_tables(const Expr& whole, const Statement& host) {
    ExprMap<Expr> entries;
    visit(whole, [&](const Expr& e) {
      if (e.is(Op::Reduce) || !has_slow_part(e)) return false;
      std::vector<Range> loops = host.loops;
      std::erase_if(loops, [&](const Range& loop) { return !mentions(e, loop.var); });
      const auto is_fixed = [](const Range& loop) { return loop.lo && is_steady(loop.lo); };
      if (e.scalar() == Scalar::Index || e.scalar() == Scalar::Bool || contains(e, Op::Load) ||
          contains(e, Op::Checked) || contains(e, Op::Reduce) || mentions(e, loop_.var) || loops.empty() ||
          !std::ranges::all_of(loops, is_fixed) || trips_in(loops) > kLargestTable)
        return true;
      if (!tables_.contains(e)) {
        Statement table = form_.new_let(form_.unique(plain_name(host.stage) + "_table"), host, 0, variables_of(loops),
                                        e, inside(loops));
        table.condition = boolean(true);
        tables_[e] = load(before_.emplace_back(table).buffer, e.scalar(), variables_of(loops));
      }
      entries[e] = tables_.at(e);
      return false;
    });
    return substitute(whole, entries);
  }

  static double slice_elements(const Buffer& array) {
    double elements = 1;
    for (const Expr& extent : std::span(array.extents).subspan(std::min<size_t>(array.extents.size(), 1)))
      elements *= static_cast<double>(extent.integer().value_or(kUnbounded));
    return elements;
  }

  // Whether it is in a small slice, to which a loop of several statements comes back at each step.
  [[nodiscard]] bool revisits(const Statement& user, const Expr& access) const {
    return user.outer > 1 && !mentions(access, user.loops[1].var) &&
           slice_elements(form_.buffer(access->name)) <= kMostRevisitedElements &&
           std::ranges::count_if(body_, [&](const Statement& other) { return loops_in_common(user, other) > 1; }) > 1;
  }

  [[nodiscard]] bool is_worth_a_local(const Statement& user, const std::string& name) const {
    const Buffer& array = form_.buffer(name);
    if (array.kind == BufferKind::Let || !array.leading.empty() || array.rank() < 2 ||
        contains(inside(user.loops), Op::Load))
      return false;
    const double elements = slice_elements(array);
    const auto keeps_to_its_slice = [&](const Read& access) {
      const Exprs cell = indices_of(access.load);
      return access.load->name != array.name ||
             (cell[0] == loop_.var && std::none_of(cell.begin() + 1, cell.end(),
                                                   [&](const Expr& index) { return mentions(index, loop_.var); }));
    };
    return elements * bytes_of(array.scalar) <= kLargestSliceBytes &&
           trips_in(std::span(user.loops).subspan(1)) >= 2 * elements &&
           form_.implies(inside({&loop_, 1}), within(loop_.var, 0, array.extents[0])) &&
           std::ranges::all_of(body_, [&](const Statement& each) {
             return std::ranges::all_of(accesses_in(each), keeps_to_its_slice);
           });
  }

  void make_local(const Buffer& array, const Span& where) {
    const std::string name = form_.unique(plain_name(array.name) + "_local");
    form_.algorithm.buffers[name] = {.name = name,
                                     .scalar = array.scalar,
                                     .kind = BufferKind::Var,
                                     .leading = {loop_.var},
                                     .dimensions = {array.dimensions.begin() + 1, array.dimensions.end()},
                                     .extents = {array.extents.begin() + 1, array.extents.end()},
                                     .where = where};
    for (Statement& statement : body_) {
      rewrite(statement, [&](const Expr& e) {
        return e.is(Op::Load) && e->name == array.name ? load(name, e.scalar(), indices_of(e)) : e;
      });
      if (statement.buffer == array.name) statement.buffer = name;
    }
    const auto copy = [&](const std::string& to, const std::string& from, const std::string& suffix) {
      Statement made{.stage = form_.unique(plain_name(array.name) + suffix),
                     .where = where,
                     .loops = {loop_},
                     .outer = 1,
                     .pure = array.rank(),
                     .buffer = to};
      for (size_t d = 1; d < array.rank(); ++d)
        made.loops.push_back({variable(form_.unique("d" + std::to_string(d))), 0, array.extents[d]});
      made.indices = variables_of(made.loops);
      made.value = load(from, array.scalar, made.indices);
      return made;
    };
    before_.push_back(copy(name, array.name, "_in"));
    if (array.is_mutable()) after_.push_back(copy(array.name, name, "_out"));
  }

  Form& form_;
  std::span<Statement> body_;
  Range loop_;
  ExprMap<Expr> tables_;
  Statements before_;
  Statements after_;
};

}  // namespace

void prepare_batches(Form& form) {
  const Statements& all = form.statements();
  Statements result;
  for (size_t first = 0, last = 0; first < all.size(); first = last) {
    for (++last; last < all.size() && loops_in_common(all[first], all[last]) > 0;) ++last;
    std::ranges::move(all[first].outer > 0 ? Batch(form, first, last).run() : Statements{all[first]},
                      std::back_inserter(result));
  }
  form.statements() = std::move(result);
  form.tidy();
}

}  // namespace plait::normal
