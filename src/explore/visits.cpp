// The order comes from the scheduled nest, proved or not, and the dependences from the kernel as written.
#include <algorithm>
#include <array>
#include <set>

#include "explore/question.h"
#include "schedule/build_nest.h"
#include "schedule/groups.h"

namespace plait {
namespace {

constexpr int64_t kMostSteps = 1000000;
constexpr double kLargestExtent = 32;
constexpr size_t kMostCells = 4096;

using Coordinates = std::vector<int64_t>;

// Goes through a nest's stores in order, with threads and lanes taken in turn.
class Walker : public Iteration {
 public:
  explicit Walker(std::function<void(const Store&, const Walker&)> visit) : visit_(std::move(visit)) {}

  void run(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* store = stmt.as<Store>()) visit_(*store, *this);
      if (const auto* allocate = stmt.as<Allocate>()) run(allocate->body);
      if (const auto* branch = stmt.as<If>())
        run(contains(branch->condition, Op::Load) || value(branch->condition) != 0 ? branch->body : branch->otherwise);
      const auto* loop = stmt.as<For>();
      if (loop == nullptr) continue;
      for (int64_t i = value(loop->lo), end = value(loop->hi); i < end; ++i) {
        if (++steps_ > kMostSteps)
          throw Error(ErrorKind::Limit, "there are too many points to draw", {}, "choose a smaller space");
        at[loop->var] = i;
        run(loop->body);
      }
    }
  }

  [[nodiscard]] Coordinates values(const Exprs& indices) const {
    Coordinates point;
    for (const Expr& index : indices) point.push_back(value(index));
    return point;
  }

 private:
  std::function<void(const Store&, const Walker&)> visit_;
  int64_t steps_ = 0;
};

bool is_instance(const Store& store, const Statement& stage) {
  const Origin& origin = *store.origin;
  return origin.role == Role::Compute && !origin.statement.is_start && origin.statement.stage == stage.stage &&
         origin.statement.loops.size() == stage.loops.size();
}

Coordinates point_of(const Store& store, const Walker& walker) {
  Coordinates point = walker.values(store.origin->iterators);
  point.resize(store.origin->statement.loops.size());
  return point;
}

bool follows_data(const Exprs& indices) {
  return std::ranges::any_of(indices, [](const Expr& index) { return contains(index, Op::Load); });
}

using Dependences = std::set<std::pair<Coordinates, Coordinates>>;

// Between the stage's own points, through the array that it writes: flow, anti and output alike.
Dependences dependences_of(const Nest& naive, const Statement& stage) {
  struct Uses {
    std::optional<Coordinates> writer;
    std::vector<Coordinates> readers;
  };
  std::map<Coordinates, Uses> cells;
  std::map<const Store*, std::vector<Read>> own_reads;
  Dependences found;
  Walker([&](const Store& store, const Walker& walker) {
    if (store.buffer != stage.buffer || follows_data(store.indices)) return;
    if (!is_instance(store, stage)) {
      cells.erase(walker.values(store.indices));
      return;
    }
    if (!own_reads.contains(&store)) {
      std::erase_if(own_reads[&store] = reads_in(store.value), [&](const Read& read) {
        return read.load->name != stage.buffer || !read.folds.empty() || follows_data(indices_of(read.load));
      });
    }
    const Coordinates point = point_of(store, walker);
    for (const Read& read : own_reads[&store]) {
      if (walker.value(read.condition) == 0) continue;
      Uses& uses = cells[walker.values(indices_of(read.load))];
      if (uses.writer) found.emplace(*uses.writer, point);
      uses.readers.push_back(point);
    }
    Uses& uses = cells[walker.values(store.indices)];
    if (uses.writer) uses.readers.push_back(*uses.writer);
    for (const Coordinates& earlier : uses.readers) {
      if (earlier != point) found.emplace(earlier, point);
    }
    uses = {point};
  }).run(naive.body);
  return found;
}

// The one that is asked for, or else the last of those with the most loops.
const Statement& chosen_stage(const std::vector<Statement>& statements, const std::string& wanted, Json::List& names) {
  const Statement* chosen = nullptr;
  for (const Statement& statement : statements) {
    if (statement.is_start || statement.loops.empty() || statement.stage != plain_name(statement.stage)) continue;
    names.emplace_back(statement.stage);
    if (chosen == nullptr || statement.stage == wanted ||
        (chosen->stage != wanted && statement.loops.size() >= chosen->loops.size()))
      chosen = &statement;
  }
  if (chosen == nullptr) throw Error(ErrorKind::Input, "this kernel has no loops to draw");
  return *chosen;
}

// Positions among the stage's loops, for down and across. By default the first two in which a dependence shows.
std::array<size_t, 2> chosen_axes(const std::vector<std::string>& names, const Json& question,
                                  const Dependences& dependences) {
  const auto position = [&](const char* side) {
    return static_cast<size_t>(std::ranges::find(names, question[side].text()) - names.begin());
  };
  if (position("down") < names.size() && position("across") < names.size() && position("down") != position("across"))
    return {position("down"), position("across")};
  if (names.size() == 1) return {1, 0};
  for (size_t across = 1; across < names.size(); ++across) {
    const auto shows = [&](const auto& pair) {
      return pair.first[0] != pair.second[0] || pair.first[across] != pair.second[across];
    };
    if (std::ranges::any_of(dependences, shows)) return {0, across};
  }
  return {0, 1};
}

// Each size is cut to `extent`, plus the least margin that a stencil's borders or a require may need.
Algorithm shrunk(Subject& subject, int64_t extent) {
  constexpr int64_t kWidestMargin = 64;
  for (int64_t margin = 0;; margin = std::max<int64_t>(2 * margin, 4)) {
    SizeValues small = subject.sizes;
    for (auto& [name, size] : small) size = std::min(size, extent + margin);
    try {
      Algorithm algorithm = subject.algorithm_for(small);
      const auto is_empty = [](const auto& entry) {
        return entry.second.is_argument() && std::ranges::count(entry.second.extents, Expr(0)) > 0;
      };
      if (margin == kWidestMargin || std::ranges::none_of(algorithm.buffers, is_empty)) return algorithm;
    } catch (const Error&) {
      if (margin == kWidestMargin) throw;
    }
  }
}

// The kernel, or each of its distinct groups, in the form that its directives see.
std::vector<std::pair<Algorithm, Directives>> scheduled_parts(const Algorithm& written, const Directives& directives) {
  std::vector<std::pair<Algorithm, Directives>> parts;
  const auto add = [&](const Algorithm& part, const Directives& own) {
    parts.emplace_back(normal_form_for(part, own).value_or(part), own);
  };
  if (!has_groups(directives)) return add(written, directives), parts;
  const Graph graph = graph_under(written, directives);
  for (const size_t i : graph.distinct()) add(standalone(graph.groups[i]), graph.groups[i].directives);
  return parts;
}

}  // namespace

Json::Object visits(Subject& subject, const Json& question) {
  const auto parts = scheduled_parts(
      shrunk(subject, static_cast<int64_t>(std::clamp(question["extent"].number(), 1.0, kLargestExtent))),
      (subject.schedule == "auto" ? subject.scheduled().variants : subject.bound().variants).back().directives);
  std::vector<Statement> statements;
  for (const auto& [part, own] : parts) std::ranges::copy(part.statements, std::back_inserter(statements));
  Json::List stages;
  const Statement& stage = chosen_stage(statements, question["stage"].text(), stages);
  const auto& [algorithm, directives] = *std::ranges::find_if(parts, [&](const auto& part) {
    return std::ranges::count(part.first.statements, stage.stage, &Statement::stage) > 0;
  });
  const Dependences dependences = dependences_of(build_nest(algorithm, {}), stage);
  std::vector<std::string> axes;
  for (const Range& loop : stage.loops) axes.push_back(plain_name(loop.var->name));
  const std::array<size_t, 2> plane = chosen_axes(axes, question, dependences);
  const auto projected = [&](const Coordinates& point) {
    return Coordinates{point[plane[1]], plane[0] < point.size() ? point[plane[0]] : 0};
  };

  std::map<Coordinates, size_t> turns;
  std::set<Coordinates> seen;
  Json::List cells;
  Walker([&](const Store& store, const Walker& walker) {
    if (!is_instance(store, stage)) return;
    const Coordinates point = point_of(store, walker);
    turns.emplace(point, turns.size());
    if (seen.insert(projected(point)).second) cells.push_back(Json::list(projected(point)));
    if (cells.size() > kMostCells)
      throw Error(ErrorKind::Limit, "there are too many points to draw", {}, "choose another stage");
  }).run(build_nest(algorithm, directives).body);

  std::map<std::pair<Coordinates, Coordinates>, bool> drawn;
  int64_t out_of_plane = 0;
  for (const auto& [from, to] : dependences) {
    if (!turns.contains(from) || !turns.contains(to)) continue;
    if (projected(from) == projected(to)) {
      ++out_of_plane;
    } else if (drawn.size() < 4 * kMostCells) {
      drawn[{projected(from), projected(to)}] |= turns.at(from) > turns.at(to);
    }
  }
  Json::List arrows;
  for (const auto& [ends, is_reversed] : drawn)
    arrows.emplace_back(
        Json::Object{{"from", Json::list(ends.first)}, {"to", Json::list(ends.second)}, {"reversed", is_reversed}});
  return {{"stages", stages},
          {"stage", stage.stage},
          {"axes", Json::list(axes)},
          {"down", plane[0] < axes.size() ? axes[plane[0]] : ""},
          {"across", axes[plane[1]]},
          {"cells", std::move(cells)},
          {"arrows", std::move(arrows)},
          {"out_of_plane", out_of_plane}};
}

}  // namespace plait
