#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/index.h"
#include "poly/like_pairs.h"
#include "poly/obligations.h"
#include "support/budget.h"

namespace plait {
namespace {

// Most nests that fail the quick test are illegal, and their refusal should not wait long for the exact one.
constexpr int64_t kSecondOpinionSteps = 2500000;

bool commute(const Access& a, const Access& b) {
  return a.accumulates_freely() && b.accumulates_freely() && a.statement->combine == b.statement->combine;
}

// Whether the form of the nest shows, with no question asked, that it cannot run `b` first where the algorithm runs `a`
// first: `a` has loops of its own and stands earlier, or the loops that the two share are as the text has them.
bool plainly_keeps_order(const Buffer& buffer, const Access& a, const Access& b) {
  if (!a.carriers.empty() || !b.carriers.empty()) return false;
  const size_t shared = common_depth(*a.site, *b.site);
  if (shared == 0 && a.site->position < b.site->position) return true;
  if (buffer.kind == BufferKind::Let && (!a.writes || !b.writes)) return !a.writes;
  if (shared != loops_in_common(*a.statement, *b.statement) ||
      (a.site->position <=> b.site->position) != (a.statement->order <=> b.statement->order))
    return false;
  for (size_t d = 0; d < shared; ++d) {
    const Expr iterator = a.statement->loops[d].reversed ? -a.site->counters[d] : a.site->counters[d];
    if (a.iterators[d] != iterator || b.iterators[d] != iterator) return false;
  }
  return true;
}

// That `second` runs before `first`, which the algorithm does first. A point of a reduction may be computed again in
// another iteration of the first `restart` loops.
std::optional<Error> find_reversal(const Proof& proof, const Buffer& buffer, const Access& first, const Access& second,
                                   size_t episode, size_t restart = 0) {
  const Event a = proof.accesses.event(first);
  const Event b = proof.accesses.event(second);
  if (common_depth(*a.site, *b.site) < episode) return std::nullopt;
  // A free reduction's steps may swap, but none may run twice.
  const Expr ordered = commute(first, second) ? all_equal(a.iterators, b.iterators) : meant_before(a, b, buffer);
  Expr together = all_equal(a.outer_time(episode), b.time);
  if (restart > 0) {
    const Expr is_one_point = all_equal(std::span(a.iterators).first(first.statement->pure), b.iterators);
    together = both(together, either(negate(is_one_point), all_equal(a.outer_time(restart), b.time)));
  }
  const Expr reversed = all_of({ordered, runs_before(b, a), together, all_equal(a.cell, b.cell)});
  // The order of skewed tiles seldom depends on their ragged edges, and those have many cases.
  const bool is_ragged = contains(a.happens, Op::Div) && contains(a.happens, Op::Max);
  if (is_ragged && a.outline && b.outline && !proof.solver.possible({all_of({reversed, a.outline, b.outline})}))
    return std::nullopt;
  const auto point = proof.solver.example({all_of({reversed, a.happens, b.happens})});
  if (!point) return std::nullopt;

  Witness witness = proof.witness(*point, {&a, &b});
  witness.array = plain_name(buffer.name);
  // A loop's bound, which belongs to no statement, can read a let.
  const bool is_one_statement = second.statement != nullptr && first.statement->order == second.statement->order;
  if (is_one_statement && (*point)(a.iterators) == (*point)(b.iterators)) {
    const std::string note =
        fmt::format("{} would run twice, and it reads {}, which it also writes{}.", describe(witness.iterations[0]),
                    describe_cell(witness), describe_sizes(witness));
    witness.dependence = "flow";
    return refusal("would change the result", {note}, std::move(witness));
  }
  std::vector<std::string> notes = {proof.narrate(witness, *point, a, b)};
  const std::string_view later = witness.dependence == "flow"   ? "read"
                                 : witness.dependence == "anti" ? "write"
                                                                : "second write";
  notes.push_back(witness.distance.empty()
                      ? fmt::format("In the new order the {} comes first.", later)
                      : fmt::format("The dependence has distance ({}); in the new order the {} comes first.",
                                    fmt::join(witness.distance, ", "), later));
  const bool is_sum = first.writes && second.writes && first.statement->combine && is_one_statement;
  return refusal("would change the result", std::move(notes), std::move(witness), is_sum ? kOrderedSumHint : "");
}

// If both are writes of one reduction, which runs whole wherever it starts: the loops around its start. Overlapping
// tiles then only compute a point again.
size_t restart_depth(const Proof& proof, const Accesses::List& accesses, const Access& a, const Access& b) {
  if (!a.writes || !b.writes || a.statement->stage != b.statement->stage) return 0;
  Accesses::List writes;
  std::ranges::copy_if(accesses, std::back_inserter(writes), [&](const Access* access) {
    return access->writes && access->statement->stage == a.statement->stage;
  });
  // A start that goes on from the element's old value cannot be repeated.
  if (writes.size() != 2 || !writes[0]->statement->is_start || writes[0]->reads || writes[1]->statement->is_start ||
      !writes[1]->statement->derived.empty())
    return 0;
  const size_t depth = common_depth(*writes[0]->site, *writes[1]->site);
  try {
    prove_whole_reductions(proof, *writes[0], *writes[1], depth);
    return depth;
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Illegal) throw;
    return 0;
  }
}

// A loop's bounds are read once, at a time that belongs to no instance.
void forbid_changing_bounds(const Proof& proof, const Buffer& buffer) {
  for (const Access* access : proof.accesses.physical(buffer.name)) {
    if (access->site->store != nullptr || access->site->is_exit) continue;
    throw refusal("cannot be proved",
                  {fmt::format("A loop's bound would read {}, which the kernel writes.", plain_name(buffer.name))},
                  {.array = plain_name(buffer.name)}, "do not inline a let that a bound reads");
  }
}

class LastWriters {
 public:
  LastWriters(const Proof& proof, const Buffer& buffer, const Accesses::List& accesses)
      : proof_(proof), buffer_(buffer), accesses_(accesses) {
    const auto storage = proof.nest.storage.find(buffer.name);
    lifetime_ = storage == proof.nest.storage.end() ? 0 : storage->second.lifetime;
    std::ranges::copy_if(accesses, std::back_inserter(writes_), &Access::writes);
  }

  [[nodiscard]] bool agree() const {
    const auto is_certain = [](const Access* write) {
      return is_affine(write->condition) && std::ranges::all_of(write->cell, is_affine) &&
             !contains(write->site->domain, Op::Opaque);
    };
    if (!std::ranges::all_of(writes_, is_certain)) return false;
    const auto read_agrees = [this](const Access* access) { return !access->reads || finds_its_value(*access); };
    const auto ends_well = [this](const Access* write) {
      return !buffer_.is_argument() || is_last_if_it_stays(*write);
    };
    return std::ranges::all_of(accesses_, read_agrees) && std::ranges::all_of(writes_, ends_well);
  }

 private:
  // The writes to the slot of `read` after `since` and before `until`; either may be null.
  [[nodiscard]] std::vector<Exists> writes_between(const Event* since, const Event* until, const Event& read) const {
    std::vector<Exists> found;
    for (const Access* write : writes_) {
      const Event other = without_checks(proof_.accesses.event(*write), proof_.nest.signature);
      found.push_back({other.vars, all_of({shares_slot(other, read), other.happens,
                                           since != nullptr ? runs_before(*since, other) : boolean(true),
                                           until != nullptr ? runs_before(other, *until) : boolean(true)})});
    }
    return found;
  }

  [[nodiscard]] Expr shares_slot(const Event& a, const Event& b) const {
    return both(all_equal(a.outer_time(lifetime_), b.time), same_slot(proof_, buffer_.name, a.cell, b.cell));
  }

  // An instance does not precede itself here, though its read precedes its write.
  [[nodiscard]] Expr meant_earlier(const Event& write, const Event& other) const {
    if (buffer_.kind == BufferKind::Let && !other.access->writes) return boolean(true);
    return precedes(*write.access->statement, write.iterators, *other.access->statement, other.iterators, false);
  }

  // That the algorithm writes the cell of `at` after `since` and before `until`; either may be null.
  [[nodiscard]] Expr meant_between(const Event* since, const Event* until, const Event& at) const {
    Exprs ways;
    for (const Access* write : writes_) {
      const Event other = proof_.accesses.event(*write);
      ways.push_back(all_of({all_equal(other.cell, at.cell), other.happens,
                             since != nullptr ? meant_earlier(*since, other) : boolean(true),
                             until != nullptr ? meant_earlier(other, *until) : boolean(true)}));
    }
    return any_of(ways);
  }

  [[nodiscard]] bool finds_its_value(const Access& access) const {
    const Event read = proof_.accesses.event(access);
    if (proof_.solver.possible(
            {both(read.happens, meant_between(nullptr, &read, read)), writes_between(nullptr, &read, read)}))
      return false;
    return std::ranges::none_of(writes_, [&](const Access* candidate) {
      const Event write = proof_.accesses.event(*candidate);
      const Expr wrong = any_of({negate(all_equal(write.cell, read.cell)), negate(meant_earlier(write, read)),
                                 meant_between(&write, &read, read)});
      return proof_.solver.possible(
          {all_of({read.happens, write.happens, shares_slot(write, read), runs_before(write, read), wrong}),
           writes_between(&write, &read, read)});
    });
  }

  [[nodiscard]] bool is_last_if_it_stays(const Access& access) const {
    const Event write = proof_.accesses.event(access);
    return !proof_.solver.possible(
        {both(write.happens, meant_between(&write, nullptr, write)), writes_between(&write, nullptr, write)});
  }

  const Proof& proof_;
  const Buffer& buffer_;
  const Accesses::List& accesses_;
  Accesses::List writes_;
  size_t lifetime_ = 0;
};

}  // namespace

bool last_writers_agree(const Proof& proof, const Buffer& buffer, const Accesses::List& accesses) {
  if (!proof.solver.finds_examples) return false;
  if (std::ranges::any_of(accesses, [](const Access* access) { return access->statement == nullptr; })) return false;
  try {
    const WorkBudget budget(kSecondOpinionSteps);
    return LastWriters(proof, buffer, accesses).agree();
  } catch (const Error& error) {
    // The quick test's witness is a better answer than a spent budget.
    if (error.kind != ErrorKind::Limit) throw;
    return false;
  }
}

void prove_values(const Proof& proof, const Buffer& buffer) {
  Accesses::List accesses = proof.accesses.logical(buffer.name);
  const auto update = std::ranges::find_if(accesses, [](const Access* access) {
    return access->writes && (access->statement->combine || access->statement->has_start);
  });
  const bool is_reduced_let = buffer.kind == BufferKind::Let && update != accesses.end();
  if (!buffer.is_mutable() && !is_reduced_let) return;
  const size_t episode = is_reduced_let ? (*update)->site->store->origin->episode : 0;
  if (is_reduced_let) {
    std::ranges::copy_if(proof.accesses.physical(buffer.name), std::back_inserter(accesses),
                         [](const Access* access) { return access->site->store == nullptr; });
  } else {
    forbid_changing_bounds(proof, buffer);
  }
  LikePairs pairs(accesses);
  for (size_t i = 0; i < accesses.size(); ++i) {
    for (size_t j = 0; j < accesses.size(); ++j) {
      const Access& first = *accesses[i];
      const Access& second = *accesses[j];
      if ((!first.writes && !second.writes) || (commute(first, second) && &first != &second) ||
          plainly_keeps_order(buffer, first, second) || are_other_cells(first.cell, second.cell) || !pairs.is_new(i, j))
        continue;
      if (auto reversal = find_reversal(proof, buffer, first, second, episode)) {
        const size_t restart = restart_depth(proof, accesses, first, second);
        if (restart > episode && !find_reversal(proof, buffer, first, second, episode, restart)) {
          pairs.forget_last();
          continue;
        }
        if (last_writers_agree(proof, buffer, accesses)) return;
        throw *std::move(reversal);
      }
    }
  }
}

}  // namespace plait
