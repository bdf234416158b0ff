// An array that is filled, updated and read in turn holds one value after another. Each becomes a let, and the array
// is written once at the end, or not at all if it is a var that nothing else reads.
#include <algorithm>

#include "ir/index.h"
#include "normalize/rewrites.h"
#include "poly/order.h"

namespace plait::normal {
namespace {

// Each write to a part of an array is one more test at every element.
constexpr int kMostPartialWrites = 6;
constexpr int64_t kMostInterleaved = 4;

// A statement's writes, as a function of the element.
struct Write {
  Expr where;  // the elements that it reaches
  Expr test;   // on data
  Expr value;
};

class Versions {
 public:
  // `users` are the positions of the array's users in one scope of `depth` loops, from a write onwards.
  // If it `may_join` parts that lie side by side or take turns, it must then be rid of the array.
  Versions(Form& form, std::span<const size_t> users, size_t depth, bool may_join)
      : form_(form),
        users_(users),
        depth_(depth),
        may_join_(may_join),
        first_(form.statements()[users[0]]),
        array_(form.buffer(first_.buffer)),
        around_(exact_part(inside(std::span(first_.loops).first(depth)))) {}

  // `is_last` says that no other statement can see the array's values.
  bool run(bool is_last) {
    choose_frame();
    size_t count = 0;
    size_t stored = 0;
    for (; count < users_.size() && follow(count); ++count) {
      if (writes_here(count) && versions_.size() > 1 && is_filled(versions_.back())) stored = count + 1;
    }
    const bool is_dead =
        is_last && count == users_.size() && std::ranges::all_of(versions_, &Version::has_been_checked);
    if (!is_dead && has_joined_) return Versions(form_, users_, depth_, false).run(is_last);
    if (!is_dead && stored == 0) return false;
    commit(is_dead ? count : stored, is_dead);
    return true;
  }

 private:
  struct Version {
    Statement let;
    Expr value;                    // in the frame's variables
    Expr defined;                  // where it can be computed
    Expr known;                    // where it is the array's value
    Expr reached;                  // the elements that its own statement writes
    bool has_been_checked = true;  // its run-time checks are sure to be made, as each of its points is read
  };

  [[nodiscard]] const Statement& user(size_t i) const { return form_.statements()[users_[i]]; }
  [[nodiscard]] bool writes_here(size_t i) const { return user(i).buffer == array_.name; }

  // A dimension is free unless the first writers all give it one index that none of their own loops changes.
  void choose_frame() {
    frame_ = first_.indices;
    for (size_t d = 0; d < frame_.size(); ++d) {
      for (size_t i = 0; i < users_.size(); ++i) {
        const Statement& writer = user(i);
        if (!writes_here(i)) continue;
        const auto own = std::ranges::find_if(writer.loops.begin() + static_cast<ptrdiff_t>(depth_), writer.loops.end(),
                                              [&](const Range& loop) { return mentions(writer.indices[d], loop.var); });
        const bool has_loop = own != writer.loops.end();
        if (!has_loop && (writer.indices[d] == first_.indices[d] || first_.loops.size() == depth_)) continue;
        const size_t leading = array_.leading.size();
        frame_[d] = form_.new_loop(has_loop ? own->var : variable(d < leading ? "d" : array_.dimensions[d - leading]));
        free_.push_back(frame_[d]);
        // The loops of the text bound the leading dimensions.
        bounds_ = both(bounds_, d >= leading ? within(frame_[d], 0, extents_at(array_, frame_)[d - leading])
                                : has_loop   ? substitute(exact_part(inside({&*own, 1})), own->var, frame_[d])
                                             : boolean(true));
        break;
      }
    }
  }

  [[nodiscard]] bool is_free(size_t d) const { return std::ranges::count(free_, frame_[d]) > 0; }

  std::optional<Write> as_write(const Statement& writer) {
    if (writer.outer != depth_ || form_.is_risky(writer.target())) return std::nullopt;
    const auto own = std::span(writer.loops).subspan(depth_);
    const Exprs vars = variables_of(own);
    ExprMap<Expr> values;
    Exprs ties;
    for (size_t d = 0; d < frame_.size(); ++d) {
      const Expr& index = writer.indices[d];
      if (!is_free(d)) {
        if (index != frame_[d] || form_.reads_mutable(index)) return std::nullopt;
        continue;
      }
      const auto solves = [&](const Expr& var) {
        const int64_t factor = factor_of(index, var).value_or(0);
        const Expr rest = index - var * factor;
        if (factor == 0 || factor < -1 || factor > kMostInterleaved || values.contains(var) || mentions_any(rest, vars))
          return false;
        // The parts of an array that is stored anyway are better off in loops of their own.
        if (factor > 1 || (factor == 1 && is_steady(rest) && is_far(rest) && !versions_.empty())) {
          if (!may_join_ || (!versions_.empty() && reads(writer.value, versions_.back().let.buffer))) return false;
          has_joined_ = true;
        }
        values[var] = (frame_[d] - rest) / factor;
        ties.push_back(eq((frame_[d] - rest) % factor, 0));
        return true;
      };
      if (!is_exact(index)) return std::nullopt;
      if (std::ranges::none_of(vars, solves)) ties.push_back(eq(frame_[d], index));
    }
    if (values.size() != vars.size() || !is_exact(inside(own))) return std::nullopt;
    return Write{substitute(all_of({inside(own), exact_part(writer.condition), all_of(ties)}), values),
                 substitute(data_part(writer.condition), values), substitute(writer.value, values)};
  }

  // From the frame's variables to an element that is read, unless it lies outside the frame.
  [[nodiscard]] std::optional<ExprMap<Expr>> point_of(const Expr& read) const {
    ExprMap<Expr> point;
    for (size_t d = 0; d < frame_.size(); ++d) {
      if (is_free(d)) point[frame_[d]] = read[d];
      if (!is_free(d) && read[d] != frame_[d]) return std::nullopt;
    }
    return point;
  }

  [[nodiscard]] Expr read_of(const Version& version, const ExprMap<Expr>& point) const {
    Exprs cell = variables_of(std::span(first_.loops).first(depth_));
    for (const Expr& var : free_) cell.push_back(substitute(var, point));
    return load(version.let.buffer, array_.scalar, cell);
  }

  // Whether `read` is sure to be made at every element that the last version's statement wrote.
  [[nodiscard]] bool reads_all(const Statement& reader, const StatementRead& read, const ExprMap<Expr>& point) const {
    const Expr runs =
        all_of({inside(std::span(reader.loops).subspan(depth_)), reader.condition, inside(read.folds), read.condition});
    if (form_.is_let(reader) || !read.is_in_body || read.is_under_data || !is_exact(runs)) return false;
    Exprs vars = variables_of(std::span(reader.loops).subspan(depth_));
    std::ranges::copy(variables_of(read.folds), std::back_inserter(vars));
    const Exists reading{vars, both(runs, all_equal(free_, substitute(free_, point)))};
    return form_.is_impossible({both(around_, versions_.back().reached), {reading}});
  }

  // `statement`, reading the last version in place of the array.
  std::optional<Statement> redirected(Statement statement) {
    if (versions_.empty()) return statement;
    Version& last = versions_.back();
    for (const StatementRead& read : reads_in(statement)) {
      if (read.load->name != array_.name) continue;
      const auto point = point_of(read.load);
      // A let is computed over a box, and data would make that the whole array for every iteration.
      if (!point || !std::ranges::all_of(substitute(free_, *point), is_exact) ||
          !form_.implies(form_.domain(statement, read), substitute(last.known, *point)))
        return std::nullopt;
      last.has_been_checked = last.has_been_checked || reads_all(statement, read, *point);
    }
    if (form_.is_let(statement) && form_.risky.contains(last.let.buffer)) return std::nullopt;
    rewrite(statement, [&](const Expr& e) {
      return e.is(Op::Load) && e->name == array_.name ? read_of(last, point_of(e).value_or(ExprMap<Expr>())) : e;
    });
    return statement;
  }

  // Takes the next user into account, if it can be.
  bool follow(size_t i) {
    const auto changed = redirected(user(i));
    if (!changed) return false;
    changed_.push_back(*changed);
    if (!writes_here(i)) return true;
    const auto write = as_write(*changed);
    if (!write || (!versions_.empty() && !versions_.back().has_been_checked)) return false;

    Version next{.value = write->value, .defined = write->where, .known = both(write->where, write->test)};
    next.reached = write->where;
    const bool is_risky = form_.is_risky(both(write->test, eq(write->value, write->value)));
    const Expr nothing = constant(array_.scalar, 0);
    if (versions_.empty()) {
      // Before its first write, a var holds nothing that may be read.
      if (array_.kind == BufferKind::Var && array_.leading.size() >= depth_ && form_.users(array_.name)[0] == users_[0])
        next.known = next.defined;
      if (is_risky || contains(next.value, Op::Opaque)) next.value = select(write->test, next.value, nothing);
    } else if (!overlay(versions_.back(), *write, next)) {
      return false;
    }
    next.let = form_.new_let(changed->stage, first_, depth_, free_, next.value, next.defined);
    next.let.where = changed->where;
    next.let.is_relaxed = changed->is_relaxed;
    form_.temporaries[next.let.buffer] =
        form_.temporaries.contains(array_.name) ? form_.temporaries.at(array_.name) : array_.name;
    if (form_.is_risky(next.value)) {
      const auto own = std::span(next.let.indices).subspan(depth_);
      ExprMap<Expr> names;
      for (size_t d = 0; d < free_.size(); ++d) names[free_[d]] = own[d];
      next.let.used_where = both(around_, substitute(write->where, names));
      form_.risky.insert(next.let.buffer);
      next.has_been_checked = false;
    }
    versions_.push_back(std::move(next));
    return true;
  }

  bool overlay(const Version& last, const Write& write, Version& next) {
    const bool is_inside = form_.implies(both(around_, write.where), last.defined);
    const bool is_around = form_.implies(both(around_, last.defined), write.where);
    next.defined = is_inside ? last.defined : is_around ? write.where : bounds_;
    const auto is_loose = [&](const Range& loop) { return mentions(bounds_, loop.var); };
    if (!is_inside && !is_around && std::ranges::any_of(std::span(first_.loops).subspan(depth_), is_loose))
      return false;
    if (!is_inside && !is_around && !form_.implies(both(around_, either(last.defined, write.where)), bounds_))
      return false;
    if (!(is_inside && is_around) && !free_.empty() && ++partial_writes_ > kMostPartialWrites) return false;
    const Expr here = both(around_, next.defined);
    const Expr is_new = both(form_.unless_implied(here, write.where), write.test);
    const Expr old = select(form_.unless_implied(here, last.defined), read_of(last, {}), constant(array_.scalar, 0));
    next.value = select(is_new, write.value, old);
    next.known = either(last.known, next.known);
    if (form_.implies(here, next.known)) next.known = next.defined;
    return true;
  }

  // Whether one statement with plain loops can store it.
  [[nodiscard]] bool is_filled(const Version& version) const {
    return version.known == version.defined && box_of(version.defined, free_);
  }

  void commit(size_t count, bool is_dead) {
    auto version = versions_.begin();
    for (size_t i = 0; i < count; ++i) {
      const bool writes = writes_here(i);
      Statement& place = form_.statements()[users_[i]];
      if (!writes || i + 1 < count || is_dead) {
        place = writes ? version++->let : changed_[i];
        continue;
      }
      const auto [loops, test] = box_of(version->defined, free_).value_or(Box());
      place.loops.resize(depth_);
      place.loops.insert(place.loops.end(), loops.begin(), loops.end());
      place.pure = place.loops.size();
      place.condition = test;
      place.indices = frame_;
      place.value = version->value;
      place.combine.reset();
      place.reorderable = false;
    }
  }

  Form& form_;
  std::span<const size_t> users_;
  size_t depth_;
  bool may_join_;
  bool has_joined_ = false;
  const Statement first_;
  const Buffer array_;
  Expr around_;
  Exprs frame_;  // the element, with a variable for each free dimension
  Exprs free_;
  Expr bounds_ = boolean(true);
  std::vector<Version> versions_;
  Statements changed_;
  int partial_writes_ = 0;
};

// Tries each run of users that starts at a write, and returns after the first that changes.
bool name_one_run(Form& form, const Buffer& array) {
  const std::vector<size_t> users = form.users(array.name);
  const Statements& all = form.statements();
  for (size_t first = 0; first < users.size(); ++first) {
    const Statement& writer = all[users[first]];
    if (writer.buffer != array.name) continue;
    size_t end = first + 1;
    while (end < users.size() && loops_in_common(writer, all[users[end]]) >= writer.outer) ++end;
    // A var that is declared outside the scope carries its values into the next iteration.
    const bool is_last = array.kind == BufferKind::Var && end == users.size() && array.leading.size() >= writer.outer;
    const auto writes = [&](size_t position) { return all[position].buffer == array.name; };
    const auto run = std::span(users).first(end).subspan(first);
    if ((is_last || std::ranges::count_if(run, writes) > 1) && Versions(form, run, writer.outer, is_last).run(is_last))
      return true;
  }
  return false;
}

}  // namespace

bool name_versions(Form& form) {
  bool changed = false;
  std::vector<std::string> arrays;
  for (const Statement& statement : form.statements()) {
    if (!form.is_let(statement) && std::ranges::count(arrays, statement.buffer) == 0)
      arrays.push_back(statement.buffer);
  }
  for (const std::string& name : arrays) {
    while (name_one_run(form, form.buffer(name))) changed = true;
  }
  form.tidy();
  return changed;
}

}  // namespace plait::normal
