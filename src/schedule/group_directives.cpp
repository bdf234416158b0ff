// `group` directives cut a kernel, and the directives after each are for that group alone.
#include <fmt/format.h>

#include <algorithm>

#include "schedule/directives.h"
#include "schedule/groups.h"

namespace plait {
namespace {

bool starts_group(const Directive& directive) { return directive.name == "group" && directive.instance.empty(); }

size_t position_of_stage(const Algorithm& algorithm, const std::string& stage, const Span& where) {
  const std::vector<Statement>& all = algorithm.statements;
  const auto is_named = [&](const Statement& each) { return each.stage == stage && !each.has_start; };
  const auto found = std::ranges::find_if(all, is_named);
  if (found == all.end()) {
    std::vector<std::string> names;
    for (const Statement& each : all) {
      if (!each.has_start && each.stage == plain_name(each.stage)) names.push_back(each.stage);
    }
    schedule_error("the kernel's text has no stage called " + stage, where, suggest(stage, names, "its stages are"));
  }
  if (std::any_of(found + 1, all.end(), is_named))
    schedule_error("more than one stage is called " + stage, where, "rename one of them");
  return found - all.begin();
}

// The positions at which the groups after the first start.
std::vector<size_t> starts_under(Boundaries& boundaries, const Directives& directives) {
  std::vector<size_t> starts;
  for (const Directive& directive : directives) {
    if (!starts_group(directive)) continue;
    check_directive(directive);
    const size_t position = position_of_stage(boundaries.algorithm, directive.stage, directive.where);
    if (position <= (starts.empty() ? 0 : starts.back())) {
      schedule_error(directive.stage + " does not come after the start of the group before it", directive.where,
                     "name the groups in the order of the text; the first needs no directive");
    }
    if (const std::string obstacle = boundaries.obstacle_at(position); !obstacle.empty())
      schedule_error(fmt::format("no group can start at {}: {}", directive.stage, obstacle), directive.where);
    starts.push_back(position);
  }
  return starts;
}

}  // namespace

// Those of the kernel's own schedule never reach a plan.
void directives::group(const Call& call) { call.fail("an instance's schedule cannot cut the kernel that uses it"); }

bool has_groups(const Directives& directives) { return std::ranges::any_of(directives, starts_group); }

Graph graph_under(const Algorithm& algorithm, const Directives& directives) {
  Boundaries boundaries(algorithm);
  const std::vector<size_t> starts = starts_under(boundaries, directives);
  Graph graph = cut_into_groups(boundaries, starts);
  size_t current = 0;
  for (const Directive& directive : directives) {
    if (!starts_group(directive)) {
      if (graph.groups[current].like != current)
        schedule_error("a group that is like another takes no directives of its own", directive.where);
      graph.groups[current].directives.push_back(directive);
      continue;
    }
    Group& group = graph.groups[++current];
    group.like = current;
    if (directive.arguments.empty()) continue;
    const auto& stage = std::get<std::string>(directive.arguments[0].value);
    const size_t other =
        std::ranges::upper_bound(starts, position_of_stage(algorithm, stage, directive.where)) - starts.begin();
    if (other >= current || graph.groups[other].shape != group.shape) {
      schedule_error(fmt::format("the group of {} is no earlier one that equals this", stage), directive.where,
                     "equal groups differ only in their names, and in which part of an input they read");
    }
    group.like = graph.groups[other].like;
  }
  return graph;
}

Directives directives_of(const Graph& graph) {
  Directives all;
  for (size_t i = 0; i < graph.groups.size(); ++i) {
    const Group& group = graph.groups[i];
    if (i > 0) all.push_back({.stage = group.first_stage(), .name = "group"});
    if (group.like != i) all.back().arguments.push_back({graph.groups[group.like].first_stage()});
    all.insert(all.end(), group.directives.begin(), group.directives.end());
  }
  return all;
}

}  // namespace plait
