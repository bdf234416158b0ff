// A kernel as a row of groups. Each is a kernel of its own, whose arguments are the arrays that it shares with others,
// so it is scheduled, proved and compiled alone. Equal groups are so once.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/directive.h"
#include "ir/nest.h"
#include "schedule/boundaries.h"
#include "support/profile.h"

namespace plait {

struct Group {
  // Its lets do not know yet where they are defined; standalone() finds that.
  Algorithm algorithm;
  // For each of its parameters, a value or the first element of an array. The group sees w[3, k, j] as w[k, j] if it
  // reads no other part of w.
  Exprs arguments;
  // Its arrays, scalars and stages, in an order that makes those of equal groups correspond.
  std::vector<std::string> names;
  // All that it computes, without those names.
  std::string shape;
  size_t like = 0;  // the group whose nest it runs, which may be itself
  Directives directives;

  [[nodiscard]] const std::string& first_stage() const { return algorithm.statements[0].stage; }
};

struct Graph {
  Buffers shared;  // the kernel's arguments, and a var for each array that passes between groups
  std::vector<Group> groups;

  // The positions of the groups that are like no earlier one.
  [[nodiscard]] std::vector<size_t> distinct() const;
};

// groups.cpp
// A group starts at the first statement and at each of `starts`, where there is no obstacle. It is like the first
// that equals it.
Graph cut_into_groups(const Boundaries& boundaries, const std::vector<size_t>& starts);
// The group as a checked algorithm.
Algorithm standalone(const Group& group);
// Adds what a variant of the kernel assumes of the sizes that `group` has.
Algorithm with_assumptions(Algorithm group, const Signature& kernel);

// group_directives.cpp
bool has_groups(const Directives& directives);
// The groups that `directives` ask for, each with its own. Throws a schedule error if they cannot be made.
Graph graph_under(const Algorithm& algorithm, const Directives& directives);
// The directives that ask for `graph`.
Directives directives_of(const Graph& graph);

// link.cpp
// The whole kernel's nest, from that of each distinct group, by the group's position.
Nest link_groups(const Graph& graph, const Signature& kernel, const std::vector<std::shared_ptr<const Nest>>& nests);
// The same, where `make` gives a group's nest. It is called from several threads at once.
Nest nest_by_groups(const Algorithm& algorithm, const Directives& directives, PassTimes& times,
                    const std::function<Nest(const Algorithm&, const Directives&, PassTimes&)>& make);

}  // namespace plait
