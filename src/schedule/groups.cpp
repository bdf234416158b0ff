#include "schedule/groups.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "ir/index.h"
#include "poly/check_algorithm.h"

namespace plait {
namespace {

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::ranges::count(names, name) == 0) names.push_back(name);
}

void note_variables(const Expr& whole, std::vector<std::string>& names) {
  visit(whole, [&](const Expr& e) {
    if (e.is(Op::Var)) add_once(names, e->name);
    return contains(e, Op::Var);
  });
}

bool is_size(const Signature& signature, const std::string& name) {
  return std::ranges::count(signature.sizes, name, &Size::name) > 0;
}

// Its names become their positions in `names`. Sizes keep theirs.
class Shape {
 public:
  Shape(const Algorithm& algorithm, const std::vector<std::string>& names) {
    for (const std::string& name : names) numbers_.emplace(name, numbers_.size());
    for (const Size& size : algorithm.signature.sizes) sizes_.insert(size.name), text += size.name + " ";
    for (const Statement& each : algorithm.statements) add(each);
    for (const std::string& name : names) {
      if (const auto buffer = algorithm.buffers.find(name); buffer != algorithm.buffers.end()) add(buffer->second);
    }
    for (const Requirement& each : algorithm.signature.requirements) add(each.condition);
  }

  std::string text;

 private:
  void add(size_t number) { text += std::to_string(number) + " "; }
  size_t number_of(const std::string& name) { return numbers_.emplace(name, numbers_.size()).first->second; }

  void add(const Expr& whole) {
    const auto anonymous = [&](const Expr& e) {
      if (!e.is(Op::Load) && !e.is(Op::Inlined) && (!e.is(Op::Var) || sizes_.contains(e->name))) return e;
      Node node = *e;
      node.name = "#" + std::to_string(number_of(e->name));
      return seal(std::move(node));
    };
    const unsigned __int128 hash = whole ? rewrite(whole, anonymous)->hash : 0;
    text += fmt::format("{:x} ", hash);
  }

  void add(const Statement& statement) {
    for (const Range& loop : statement.loops) {
      for (const Expr& e : {loop.var, loop.lo, loop.hi}) add(e);
      add(loop.reversed ? 1U : 0U);
    }
    for (const Expr& e : {statement.condition, statement.target(), statement.value, statement.used_where}) add(e);
    text += fmt::format("{} {} {} {} {} {} {} {} {};", number_of(statement.stage), number_of(statement.helper),
                        statement.outer, statement.pure, statement.is_start, statement.has_start, statement.is_relaxed,
                        statement.reorderable, static_cast<int>(statement.combine.value_or(Op::Const)));
  }

  void add(const Buffer& buffer) {
    text += fmt::format("{} {} {} {} {} ", number_of(buffer.name), static_cast<int>(buffer.kind),
                        to_string(buffer.scalar), buffer.dimensions.size(), buffer.is_known_ahead);
    for (const Exprs& list : {buffer.leading, buffer.extents}) {
      for (const Expr& e : list) add(e);
      text += ";";
    }
    for (const int64_t bits : buffer.table) add(static_cast<size_t>(bits));
  }

  std::map<std::string, size_t> numbers_;
  std::set<std::string> sizes_;
};

// The same algorithm for calls with these sizes.
Algorithm with_known_sizes(Algorithm algorithm, const std::map<std::string, int64_t>& values) {
  ExprMap<Expr> known;
  for (const auto& [name, value] : values) known[variable(name)] = value;
  const auto put_in = [&](const Expr& e) { return substitute(e, known); };
  for (Statement& statement : algorithm.statements) {
    statement.transform(put_in);
    statement.used_where = put_in(statement.used_where);
  }
  for (auto& [name, buffer] : algorithm.buffers) {
    buffer.extents = substitute(buffer.extents, known);
    buffer.defined_where = substitute(buffer.defined_where, known);
  }
  for (Requirement& each : algorithm.signature.requirements) each.condition = put_in(each.condition);
  for (Size& size : algorithm.signature.sizes) size.value = put_in(size.value);
  return algorithm;
}

class GroupMaker {
 public:
  GroupMaker(const Boundaries& boundaries, Buffers& shared, size_t begin, size_t end)
      : boundaries_(boundaries),
        kernel_(boundaries.algorithm),
        shared_(shared),
        begin_(begin),
        end_(end),
        own_(group_.algorithm),
        facts_(boundaries.signature.facts()) {
    own_.statements.assign(kernel_.statements.begin() + static_cast<ptrdiff_t>(begin),
                           kernel_.statements.begin() + static_cast<ptrdiff_t>(end));
    own_.signature.name = kernel_.signature.name;
    own_.exact = kernel_.exact;
  }

  Group run() {
    for (const Statement& statement : own_.statements) {
      for (const std::string& name : arrays_in(statement)) add_once(group_.names, name);
    }
    for (const std::string& name : group_.names) add_array(kernel_.buffers.at(name));
    forget_risks_outside();
    add_values();
    for (const Statement& statement : own_.statements) add_once(group_.names, statement.stage);
    add_instances();
    group_.shape = Shape(own_, group_.names).text;
    return std::move(group_);
  }

 private:
  void change_indices(const std::string& array, const std::function<void(Exprs&)>& change) {
    const auto changed = [&](const Expr& e) {
      if (!e.is(Op::Load) || e->name != array) return e;
      Node node = *e;
      node.args.pop_back();
      change(node.args);
      node.args.push_back(e->args.back());
      return seal(std::move(node));
    };
    for (Statement& statement : own_.statements) {
      statement.transform([&](const Expr& e) { return reads(e, array) ? rewrite(e, changed) : e; });
      if (statement.buffer == array) change(statement.indices);
    }
  }

  // A let that passes between groups becomes a var, whose indices count from the corner of its box.
  Buffer as_var(Buffer let) {
    const std::vector<Range> box = boundaries_.box_of(let.name);
    for (Statement& statement : own_.statements) {
      if (statement.buffer != let.name) continue;
      ExprMap<Expr> moved;
      for (size_t d = 0; d < box.size(); ++d) {
        moved[statement.loops[d].var] = statement.loops[d].var + box[d].lo;
        statement.loops[d] = {statement.loops[d].var, 0, box[d].hi - box[d].lo};
      }
      statement.transform([&](const Expr& e) { return substitute(e, moved); });
      statement.used_where = boolean(true);
    }
    if (!std::ranges::all_of(box, is_false, &Range::lo)) {
      change_indices(let.name, [&](Exprs& cell) {
        for (size_t d = 0; d < box.size(); ++d) cell[d] = cell[d] - box[d].lo;
      });
    }
    let.kind = BufferKind::Var;
    let.defined_where.clear();
    for (const Range& range : box) let.extents.push_back(facts_.simplify(max(range.hi - range.lo, 0)));
    return let;
  }

  // Whether nothing that the array held before this group matters, to the group or after it.
  [[nodiscard]] bool is_output(const Buffer& array) const {
    const Boundaries::Life& life = boundaries_.life_of(array.name);
    const BufferKind declared = kernel_.buffers.at(array.name).kind;
    if (life.first < begin_ || declared == BufferKind::InOut) return false;
    if (life.last_write < end_ && declared != BufferKind::Var) return true;
    const Statement& first = own_.statements[life.first - begin_];
    return first.buffer == array.name && array.leading.empty() && first.covers(array) &&
           !reads(first.value, array.name);
  }

  // For each leading dimension that all of the group's reads of `array` index by constants, the range of those.
  [[nodiscard]] std::vector<Range> slice_of(const Buffer& array) const {
    std::optional<std::vector<Range>> slice;
    for (const Statement& statement : own_.statements) {
      for (const StatementRead& read : reads_in(statement)) {
        if (read.load->name != array.name) continue;
        if (!slice) slice.emplace(array.rank());
        for (size_t d = 0; d < slice->size(); ++d) {
          const Expr& index = read.load[d];
          Range& range = (*slice)[d];
          range = {{}, range.lo ? min(range.lo, index) : index, range.hi ? max(range.hi, index + 1) : index + 1};
          if (!index.is(Op::Const) || !facts_.proves(within(index, 0, array.extents[d]))) slice->resize(d);
        }
      }
    }
    return slice.value_or(std::vector<Range>());
  }

  // Leaves `array` the part that the group reads, and returns the indices of that part's first element.
  Exprs cut_to_slice(Buffer& array) {
    const std::vector<Range> slice = slice_of(array);
    Exprs first(array.rank(), 0);
    ptrdiff_t single = 0;
    for (size_t d = 0; d < slice.size(); ++d) {
      first[d] = slice[d].lo;
      array.extents[d] = slice[d].hi - slice[d].lo;
      if (std::cmp_equal(single, d) && d + 1 < array.rank() && array.extents[d] == 1) ++single;
    }
    if (slice.empty()) return first;
    const auto drop = [&](auto& list) { list.erase(list.begin(), list.begin() + single); };
    change_indices(array.name, [&](Exprs& cell) {
      for (size_t d = 0; d < slice.size(); ++d) cell[d] = cell[d] - first[d];
      drop(cell);
    });
    drop(array.extents);
    drop(array.dimensions);
    return first;
  }

  void add_array(const Buffer& declared) {
    const Boundaries::Life& life = boundaries_.life_of(declared.name);
    if (declared.kind == BufferKind::Table || (declared.is_internal() && begin_ <= life.first && life.last < end_)) {
      own_.buffers.emplace(declared.name, declared).first->second.defined_where.clear();
      return;
    }
    Buffer array = shared_[declared.name] = declared.kind == BufferKind::Let ? as_var(declared) : declared;
    const bool is_written = std::ranges::count(own_.statements, array.name, &Statement::buffer) > 0;
    array.kind = !is_written ? BufferKind::Input : is_output(array) ? BufferKind::Output : BufferKind::InOut;
    group_.arguments.push_back(
        load(array.name, array.scalar, is_written ? Exprs(array.rank(), 0) : cut_to_slice(array)));
    own_.signature.parameters.push_back({array.name, Parameter::Kind::Array, array.scalar});
    own_.buffers.emplace(array.name, std::move(array));
  }

  // A let whose only risk was that it read another group's has no check of its own that could count.
  void forget_risks_outside() {
    std::set<std::string> risky;
    for (Statement& statement : own_.statements) {
      bool has_risk = false;
      statement.transform([&](const Expr& e) { return has_risk = has_risk || contains(e, Op::Checked), e; });
      for (const std::string& name : arrays_in(statement)) has_risk = has_risk || risky.contains(name);
      if (has_risk && own_.buffers.at(statement.buffer).kind == BufferKind::Let) risky.insert(statement.buffer);
    }
    for (Statement& statement : own_.statements) {
      if (!risky.contains(statement.buffer)) statement.used_where = boolean(true);
    }
  }

  // The sizes and scalars that it uses, with all that the kernel requires of those.
  void add_values() {
    std::vector<std::string> used;
    for (Statement& statement : own_.statements) {
      statement.transform([&](const Expr& e) { return note_variables(e, used), e; });
      note_variables(statement.used_where, used);
    }
    for (const std::string& name : group_.names) {
      for (const Expr& extent : own_.buffers.at(name).extents) note_variables(extent, used);
    }
    std::vector<Requirement>& required = own_.signature.requirements;
    for (size_t known = 0; std::exchange(known, used.size()) != used.size();) {
      for (const Requirement& each : boundaries_.signature.requirements) {
        if (each.condition.is(Op::Const) || std::ranges::count(required, each.condition, &Requirement::condition) > 0)
          continue;
        std::vector<std::string> names;
        note_variables(each.condition, names);
        if (std::ranges::find_first_of(names, used) == names.end()) continue;
        required.push_back(each);
        note_variables(each.condition, used);
      }
    }
    for (const std::string& name : used) {
      const auto parameter = std::ranges::find(kernel_.signature.parameters, name, &Parameter::name);
      if (parameter == kernel_.signature.parameters.end() || parameter->kind != Parameter::Kind::Scalar) continue;
      own_.signature.parameters.push_back(*parameter);
      group_.arguments.push_back(variable(name, parameter->scalar));
      add_once(group_.names, name);
    }
    for (const Size& size : kernel_.signature.sizes) {
      if (std::ranges::count(used, size.name) == 0) continue;
      own_.signature.sizes.push_back({size.name, size.value, size.name});
      own_.signature.parameters.push_back({size.name, Parameter::Kind::Size});
      group_.arguments.push_back(size.value);
    }
  }

  void add_instances() {
    for (const Instance& instance : kernel_.instances) {
      const std::string prefix = instance.name + ".";
      const auto is_its = [&](const Statement& statement) { return statement.stage.starts_with(prefix); };
      if (!instance.name.empty() && std::ranges::none_of(own_.statements, is_its)) continue;
      Instance& kept = own_.instances.emplace_back(Instance{instance.name, instance.kernel, {}, {}, instance.depth});
      std::ranges::copy_if(instance.arrays, std::inserter(kept.arrays, kept.arrays.end()),
                           [&](const auto& entry) { return own_.buffers.contains(entry.second); });
    }
  }

  const Boundaries& boundaries_;
  const Algorithm& kernel_;
  Buffers& shared_;
  size_t begin_;
  size_t end_;
  Group group_;
  Algorithm& own_;
  Facts facts_;
};

}  // namespace

std::vector<size_t> Graph::distinct() const {
  std::vector<size_t> positions;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].like == i) positions.push_back(i);
  }
  return positions;
}

Graph cut_into_groups(const Boundaries& boundaries, const std::vector<size_t>& starts) {
  Graph graph;
  for (const auto& [name, buffer] : boundaries.algorithm.buffers) {
    if (buffer.is_argument()) graph.shared.emplace(name, buffer);
  }
  std::map<std::string, size_t> firsts;
  for (size_t i = 0; i <= starts.size(); ++i) {
    const size_t end = i < starts.size() ? starts[i] : boundaries.algorithm.statements.size();
    Group& group =
        graph.groups.emplace_back(GroupMaker(boundaries, graph.shared, i > 0 ? starts[i - 1] : 0, end).run());
    group.like = firsts.emplace(group.shape, i).first->second;
  }
  return graph;
}

Algorithm standalone(const Group& group) {
  Algorithm algorithm = group.algorithm;
  prove_still_in_bounds(algorithm);
  algorithm.with_sizes = [general = std::make_shared<Algorithm>(algorithm)](const auto& values) {
    return with_known_sizes(*general, values);
  };
  return algorithm;
}

Algorithm with_assumptions(Algorithm group, const Signature& kernel) {
  for (const Requirement& each : kernel.requirements) {
    for (const Expr& test : each.message.empty() ? conjuncts(each.condition) : Exprs()) {
      std::vector<std::string> names;
      note_variables(test, names);
      const auto is_own = [&](const std::string& name) { return is_size(group.signature, name); };
      if (!names.empty() && std::ranges::all_of(names, is_own)) group.signature.requirements.push_back({test});
    }
  }
  return group;
}

}  // namespace plait
