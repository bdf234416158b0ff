#include <fmt/format.h>

#include <algorithm>

#include "ir/index.h"
#include "poly/obligations.h"

namespace plait {
namespace {

using List = Accesses::List;

List filtered(const List& accesses, const std::function<bool(const Access&)>& keep) {
  List kept;
  std::ranges::copy_if(accesses, std::back_inserter(kept), [&](const Access* access) { return keep(*access); });
  return kept;
}

// One access for each group of reads that differ by constants: the box around them. It holds every cell that they do.
std::vector<Access> hulls_of(const List& reads) {
  struct Group {
    Access access;
    std::vector<std::pair<int64_t, int64_t>> reach;
  };
  std::vector<Group> groups;
  for (const Access* read : reads) {
    const auto group = std::ranges::find_if(groups, [&](const Group& other) {
      return other.access.site == read->site && other.access.condition == read->condition &&
             std::ranges::equal(read->cell, other.access.cell,
                                [](const Expr& a, const Expr& b) { return constant_difference(a, b).has_value(); });
    });
    Group& joined =
        group != groups.end() ? *group : groups.emplace_back(Group{*read, decltype(Group::reach)(read->cell.size())});
    for (size_t d = 0; d < read->cell.size(); ++d) {
      const int64_t offset = constant_difference(read->cell[d], joined.access.cell[d]).value_or(0);
      joined.reach[d] = {std::min(joined.reach[d].first, offset), std::max(joined.reach[d].second, offset)};
    }
  }
  std::vector<Access> hulls;
  for (auto& [access, reach] : groups) {
    for (size_t d = 0; d < reach.size(); ++d) {
      if (reach[d].first == reach[d].second) continue;
      access.folds.push_back(variable(fmt::format("#reach{}", d)));
      access.cell[d] = access.cell[d] + access.folds.back();
      access.condition = both(access.condition, within(access.folds.back(), reach[d].first, reach[d].second + 1));
    }
    hulls.push_back(std::move(access));
  }
  return hulls;
}

class StorageProof {
 public:
  StorageProof(const Proof& proof, const Buffer& buffer, const Storage& storage)
      : proof_(proof),
        buffer_(buffer),
        storage_(storage),
        all_(proof.accesses.physical(buffer.name)),
        writes_(filtered(all_, &Access::writes)),
        reads_(filtered(all_, &Access::reads)) {}

  size_t run() {
    // With these three, the nest does what it would if the copy's accesses went to its source.
    if (buffer_.kind == BufferKind::WriteCopy) {
      prove_changes_are_kept();
      prove_source_is_left_alone();
      prove_other_copies_are_not_missed();
    }
    // A reduction's own start is the business of prove_instances.
    const bool is_var = buffer_.kind == BufferKind::Var;
    const List foreign = filtered(
        reads_, [&](const Access& read) { return !is_var && (!read.writes || buffer_.kind != BufferKind::Let); });
    const auto is_computed = [this](const Access& hull) { return !find_uncomputed(hull, storage_.window); };
    const bool is_plain = std::ranges::all_of(hulls_of(foreign), is_computed);
    const size_t window = is_plain && !is_var ? storage_.window : storage_.lifetime;
    for (const Access* read : is_plain ? List() : foreign) {
      if (auto error = find_uncomputed(*read, window)) throw *std::move(error);
    }
    std::optional<Error> loss = is_var ? find_escape() : std::nullopt;
    // A value that is always replaced before it is read again need not last.
    const auto is_fresh = [this](const Access* read) { return !find_uncomputed(*read, storage_.lifetime); };
    if (loss && std::ranges::all_of(reads_, is_fresh)) loss.reset();
    if (!loss && std::ranges::any_of(storage_.folds, std::identity())) loss = find_overwrite(window);
    if (loss && !(buffer_.kind <= BufferKind::Let && all_ == proof_.accesses.logical(buffer_.name) &&
                  last_writers_agree(proof_, buffer_, all_)))
      throw *std::move(loss);
    if (buffer_.kind == BufferKind::Queue) prove_own_values_arrive();
    return window;
  }

 private:
  [[nodiscard]] Event event(const Access& access, size_t shared) const { return proof_.accesses.event(access, shared); }

  [[nodiscard]] std::optional<Error> find_uncomputed(const Access& access, size_t window) const {
    const Event read = event(access, access.site->loops.size());
    // Most values are made in the very iteration that uses them, and that is the easier question.
    for (const bool nearest : {true, false}) {
      Question question{read.happens};
      bool is_general = true;
      for (const Access* candidate : writes_) {
        const size_t common = common_depth(*candidate->site, *access.site);
        if (common < window) return refusal("cannot be proved", {}, {});
        const size_t shared = nearest && !storage_.slides ? common : window;
        // An update is never the first to write its cell, and its reduction's loops would have to be quantified.
        const bool is_skipped = nearest && candidate->reads;
        is_general = is_general && shared == window && !is_skipped;
        if (is_skipped) continue;
        const Event write = without_checks(event(*candidate, shared), proof_.nest.signature);
        question.unless.push_back(
            {write.vars, all_of({all_equal(write.cell, read.cell), write.happens, runs_before(write, read)})});
      }
      if (!proof_.solver.possible(question)) return std::nullopt;
      const auto point = is_general ? proof_.solver.example(question) : std::nullopt;
      if (!point) continue;
      Witness witness = proof_.witness(*point, {&read});
      witness.dependence = "flow";
      const std::string note = fmt::format("{} would read {} before it is computed{}.", describe(witness.iterations[0]),
                                           describe_cell(witness), describe_sizes(witness));
      return refusal("would change the result", {note}, std::move(witness));
    }
    internal_error("the solver answered one question in two ways");
  }

  // A var's value that is written in one lifetime of its storage and read in another.
  [[nodiscard]] std::optional<Error> find_escape() const {
    for (const Access* producer : storage_.lifetime == 0 ? List() : writes_) {
      for (const Access* consumer : reads_) {
        const Event write = event(*producer, 0);
        const Event read = event(*consumer, 0);
        const Expr later = lexically_before(write.outer_time(storage_.lifetime), read.time, false);
        if (const auto point = proof_.solver.example(
                {all_of({later, all_equal(write.cell, read.cell), write.happens, read.happens})})) {
          Witness witness = proof_.witness(*point, {&write, &read});
          const std::string note = proof_.narrate(witness, *point, write, read);
          return refusal("would lose a value", {note, "The storage does not last from the one to the other."},
                         std::move(witness), "store it further out");
        }
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Error> find_overwrite(size_t window) const {
    for (const Access& hull : hulls_of(reads_)) {
      if (!find_overwrite(hull, window)) continue;
      for (const Access* read : reads_) {
        if (auto error = find_overwrite(*read, window)) return error;
      }
      break;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<Error> find_overwrite(const Access& consumer, size_t window) const {
    const Event read = event(consumer, window);
    for (const Access* producer : writes_) {
      for (const Access* intruder : writes_) {
        const Event write = event(*producer, window);
        const Event other = event(*intruder, window);
        const Expr collides =
            both(same_slot(proof_, buffer_.name, other.cell, read.cell), negate(all_equal(other.cell, read.cell)));
        const auto point = proof_.solver.example(
            {all_of({collides, runs_before(write, other), runs_before(other, read), all_equal(write.cell, read.cell),
                     write.happens, other.happens, read.happens})});
        if (!point) continue;
        Witness witness = proof_.witness(*point, {&write, &read});
        const Witness between = proof_.witness(*point, {&other});
        const std::string note = proof_.narrate(witness, *point, write, read);
        return refusal("would overwrite a value that is still needed",
                       {note, fmt::format("Between the two, {} takes its place in the ring.", describe_cell(between))},
                       std::move(witness));
      }
    }
    return std::nullopt;
  }

  void forbid(const Access& first, const Access& second, bool in_order, const std::string& reason) const {
    const Event a = event(first, storage_.lifetime);
    const Event b = event(second, storage_.lifetime);
    const auto point = proof_.solver.example(
        {all_of({in_order ? runs_before(a, b) : boolean(true), all_equal(a.cell, b.cell), a.happens, b.happens})});
    if (!point) return;
    Witness witness = proof_.witness(*point, {&a, &b});
    const std::string note = proof_.narrate(witness, *point, a, b);
    throw refusal("would change the result", {note, reason}, std::move(witness));
  }

  // Each is stored back afterwards, and none is overwritten by the loading of the copy.
  void prove_changes_are_kept() const {
    const List changes = filtered(writes_, [](const Access& write) { return write.site->role() != Role::CopyIn; });
    const List stores = filtered(reads_, [](const Access& read) { return read.site->role() == Role::CopyOut; });
    for (const Access* change : changes) {
      const Event write = event(*change, storage_.lifetime);
      Question question{write.happens};
      for (const Access* store : stores) {
        const Event out = without_checks(event(*store, storage_.lifetime), proof_.nest.signature);
        question.unless.push_back(
            {out.vars, all_of({all_equal(out.cell, write.cell), out.happens, runs_before(write, out)})});
      }
      if (const auto point = proof_.solver.example(question)) {
        Witness witness = proof_.witness(*point, {&write});
        const std::string note =
            fmt::format("{} would never be stored back{}.", describe_cell(witness), describe_sizes(witness));
        throw refusal("would lose a value", {note}, std::move(witness));
      }
    }
    for (const Access* fill : fills()) {
      for (const Access* change : changes) {
        if (!stands_before(*fill, *change)) forbid(*change, *fill, true, "The copy is loaded too late.");
      }
    }
  }

  // What comes earlier in the text can still run later, if the two share a loop within the storage's lifetime.
  [[nodiscard]] bool stands_before(const Access& a, const Access& b) const {
    return a.site->position < b.site->position && common_depth(*a.site, *b.site) <= storage_.lifetime;
  }

  // While the copy holds a cell, nothing else may change it in the source, or read there what the copy has changed.
  void prove_source_is_left_alone() const {
    const List changes = changes_through_copies();
    List users = changes;
    users.insert(users.end(), all_.begin(), all_.end());
    const auto [first, last] =
        std::ranges::minmax(users, {}, [](const Access* access) { return access->site->position; });
    const auto is_own = [&](const Access& access) {
      const Role role = access.site->role();
      return (role == Role::CopyIn || role == Role::CopyOut) &&
             std::ranges::count(all_, access.site, &Access::site) > 0;
    };
    const List& of_source = proof_.accesses.physical(buffer_.source);
    const List stores = filtered(of_source, [&](const Access& access) { return access.writes && is_own(access); });
    const std::string reason = fmt::format("One of them uses the copy {}, and the other does not.", buffer_.name);
    for (const Access* other : of_source) {
      if (is_own(*other) || stands_before(*other, *first) || stands_before(*last, *other)) continue;
      if (other->site->position > last->site->position && stores.size() == 1 && stores[0]->site == last->site &&
          std::ranges::all_of(changes, [&](const Access* change) { return stands_before(*change, *other); })) {
        // It shares loops with the storing back alone, and need only keep behind that.
        forbid(*other, *stores[0], true, reason);
        continue;
      }
      for (const Access* change : other->writes ? all_ : changes) forbid(*change, *other, !other->writes, reason);
    }
  }

  // Another stage's write copy changes a cell without touching the source, so the test above does not see it.
  void prove_other_copies_are_not_missed() const {
    const Buffer* array = &buffer_;
    while (array->kind == BufferKind::WriteCopy) array = &proof_.nest.buffers.at(array->source);
    const Accesses& accesses = proof_.accesses;
    const List changes = filtered(accesses.logical(array->name), [&](const Access& access) {
      return access.writes && !accesses.stands_for(access.buffer, buffer_.name) &&
             !accesses.stands_for(buffer_.name, access.buffer);
    });
    const List uses = filtered(reads_, [](const Access& read) { return read.site->role() != Role::CopyOut; });
    for (const Access* fill : fills()) {
      for (const Access* change : changes) {
        if (common_depth(*fill->site, *change->site) < storage_.lifetime || stands_before(*change, *fill)) continue;
        for (const Access* use : uses) forbid_stale_read(*fill, *change, *use);
      }
    }
  }

  void forbid_stale_read(const Access& fill, const Access& change, const Access& use) const {
    const Event load = event(fill, storage_.lifetime);
    const Event write = event(change, storage_.lifetime);
    const Event read = event(use, storage_.lifetime);
    const auto point = proof_.solver.example(
        {all_of({all_equal(load.cell, read.cell), all_equal(write.cell, read.cell), runs_before(load, write),
                 runs_before(write, read), load.happens, write.happens, read.happens})});
    if (!point) return;
    Witness witness = proof_.witness(*point, {&write, &read});
    const std::string note = proof_.narrate(witness, *point, write, read);
    throw refusal("would change the result",
                  {note, fmt::format("The read goes to the copy {}, which was loaded before the write.", buffer_.name)},
                  std::move(witness));
  }

  // A queue's cell is named by counters, which a skew can make the same for two iterations.
  void prove_own_values_arrive() const {
    for (const Access* producer : writes_) {
      for (const Access* consumer : reads_) {
        const Event write = event(*producer, storage_.lifetime);
        const Event later = event(*producer, storage_.lifetime);
        const Event read = event(*consumer, storage_.lifetime);
        const Expr is_foreign =
            all_of({all_equal(write.cell, read.cell), negate(all_equal(write.iterators, read.iterators)),
                    runs_before(write, read), write.happens, read.happens});
        if (!proof_.solver.possible({is_foreign})) continue;
        const Exists replaced{later.vars, all_of({all_equal(later.cell, read.cell), later.happens,
                                                  runs_before(write, later), runs_before(later, read)})};
        const auto point = proof_.solver.example({is_foreign, {replaced}});
        if (!point) continue;
        Witness witness = proof_.witness(*point, {&write, &read});
        const std::string note =
            fmt::format("{} would get what was read ahead for {}{}.", describe(witness.iterations[1]),
                        describe(witness.iterations[0]), describe_sizes(witness));
        throw refusal("would change the result", {note}, std::move(witness),
                      "put pipeline after the directives that change its loop");
      }
    }
  }

  [[nodiscard]] List fills() const {
    return filtered(writes_, [](const Access& write) { return write.site->role() == Role::CopyIn; });
  }

  [[nodiscard]] List changes_through_copies() const {
    List changes;
    for (const auto& [name, other] : proof_.nest.buffers) {
      if (!proof_.accesses.stands_for(name, buffer_.name)) continue;
      const List more = filtered(proof_.accesses.physical(name), [](const Access& access) {
        return access.writes && access.site->role() == Role::Compute;
      });
      changes.insert(changes.end(), more.begin(), more.end());
    }
    return changes;
  }

  const Proof& proof_;
  const Buffer& buffer_;
  const Storage& storage_;
  const List& all_;
  List writes_;
  List reads_;
};

}  // namespace

Expr same_slot(const Proof& proof, const std::string& buffer, const Exprs& a, const Exprs& b) {
  const auto storage = proof.nest.storage.find(buffer);
  Exprs equal;
  for (size_t d = 0; d < a.size(); ++d) {
    const int64_t ring = storage == proof.nest.storage.end() ? 0 : storage->second.folds[d];
    equal.push_back(ring == 0 ? eq(a[d], b[d]) : eq((a[d] - b[d]) % ring, 0));
  }
  return all_of(equal);
}

size_t prove_storage(const Proof& proof, const Buffer& buffer) {
  const auto storage = proof.nest.storage.find(buffer.name);
  return storage == proof.nest.storage.end() ? 0 : StorageProof(proof, buffer, storage->second).run();
}

}  // namespace plait
