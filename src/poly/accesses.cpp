#include "poly/accesses.h"

#include <algorithm>

#include "ir/exits.h"
#include "ir/index.h"
#include "poly/order.h"
#include "poly/products.h"
#include "support/budget.h"

namespace plait {

ExprMap<Expr> Event::counters() const {
  ExprMap<Expr> values;
  for (size_t depth = 0; depth < time.size(); ++depth) values[site->loops[depth]->var] = time[depth];
  return values;
}

size_t common_depth(const Site& a, const Site& b) {
  return std::ranges::mismatch(a.loops, b.loops).in1 - a.loops.begin();
}

Expr runs_before(const Event& a, const Event& b) {
  return lexically_before(a.outer_time(common_depth(*a.site, *b.site)), b.time, a.site->position < b.site->position);
}

Event without_checks(Event event, const Signature& signature) {
  Exprs sizes;
  for (const Size& size : signature.sizes) {
    if (size.value.is(Op::Var)) sizes.push_back(size.value);
  }
  for (Expr& index : event.cell) {
    if (!index.is(Op::Checked)) continue;
    const bool is_small = stated_bound(index, false) && stated_bound(index, true);
    index = is_small ? in_horner_form(as_unwrapped(index[0]), sizes) : Expr(index[0]);
  }
  return event;
}

Expr meant_before(const Event& a, const Event& b, const Buffer& buffer) {
  const Access& x = *a.access;
  const Access& y = *b.access;
  if (buffer.kind == BufferKind::Let && (!x.writes || !y.writes)) return boolean(x.writes);
  return precedes(*x.statement, a.iterators, *y.statement, b.iterators, x.reads && y.writes);
}

Accesses::Accesses(const Nest& nest) : nest_(nest) {
  for (const auto& [name, buffer] : nest.buffers) physical_[name] = logical_[name] = {};
  scan(nest.body, {.domain = boolean(true), .facts = nest.signature.facts()}, {});
  for (const auto& [name, accesses] : physical_) {
    for (const Access* access : accesses) {
      const Role role = access->site->role();
      if (access->site->store != nullptr && (role == Role::Compute || role == Role::ReadAhead))
        add_logical(*access, name);
    }
  }
}

// `single` holds the value of each loop that has one iteration.
void Accesses::scan(const Body& body, const Site& around, const ExprMap<Expr>& single) {
  for (const Stmt& stmt : body) {
    Site site = around;
    if (const auto* loop = stmt.as<For>()) {
      if (std::ranges::count(site.loops, loop->var, &For::var) > 0) internal_error("a loop stands inside itself");
      add_site(site, {loop->lo, without_exit(loop->hi)}, single);
      Site exit = site;
      exit.is_exit = true;
      add_site(std::move(exit), {going_of(loop->hi)}, single);
      const Range range{loop->var, substitute(loop->lo, single), substitute(loop->hi, single)};
      ExprMap<Expr> inner = single;
      site.loops.push_back(loop);
      if (constant_difference(range.hi, range.lo) == 1) {
        site.counters.push_back(inner[loop->var] = range.lo);
      } else {
        site.counters.push_back(range.var);
        site.domain = both(site.domain, within(range.var, range.lo, range.hi));
        if (const auto least = site.facts.lowest(range.lo)) site.outline = both(site.outline, le(*least, range.var));
        if (const auto most = site.facts.highest(range.hi)) site.outline = both(site.outline, lt(range.var, *most));
        site.facts.bind(range.var, range.lo, range.hi);
      }
      scan(loop->body, site, inner);
    } else if (const auto* branch = stmt.as<If>()) {
      add_site(site, {branch->condition}, single);
      site.domain = both(site.domain, substitute(branch->condition, single));
      site.facts.assume(substitute(branch->condition, single));
      scan(branch->body, site, single);
    } else if (const auto* allocate = stmt.as<Allocate>()) {
      allocation_depths_[allocate->name] = site.loops.size();
      scan(allocate->body, site, single);
    } else if (const auto* store = stmt.as<Store>()) {
      add_store(std::move(site), *store, single);
    }
  }
}

void Accesses::add_site(Site site, const Exprs& evaluated, const ExprMap<Expr>& single) {
  if (std::ranges::none_of(evaluated, [](const Expr& e) { return contains(e, Op::Load); })) return;
  site.position = sites_.size();
  sites_.push_back(std::move(site));
  for (const Expr& e : evaluated) add_reads_of_test(sites_.back(), substitute(e, single), boolean(true), nullptr);
}

void Accesses::add_store(Site site, const Store& store, const ExprMap<Expr>& single) {
  site.store = &store;
  site.position = sites_.size();
  const Site& kept = sites_.emplace_back(std::move(site));
  const Expr predicate = substitute(store.predicate, single);
  Exprs iterators = store.origin->iterators;
  iterators.resize(store.origin->statement.loops.size());
  Access& write = all_.emplace_back(Access{.site = &kept,
                                           .buffer = store.buffer,
                                           .cell = substitute(store.indices, single),
                                           .condition = predicate,
                                           .writes = true,
                                           .statement = &store.origin->statement,
                                           .iterators = substitute(iterators, single)});
  physical_[store.buffer].push_back(&write);
  const Expr value = substitute(store.value, single);
  const Expr target = load(store.buffer, value.scalar(), write.cell);
  write.reads = std::ranges::count(reads_in(value), target, &Read::load) > 0;
  add_reads_of_test(kept, predicate, boolean(true), &write);
  for (const Expr& index : write.cell) add_reads(kept, index, predicate, &write);
  add_reads(kept, store.value, predicate, &write, single);
}

// A test or a bound can read a let that only an earlier part of it says was computed, so here tests on data count too.
// Lowering keeps to them.
void Accesses::add_reads_of_test(const Site& site, const Expr& e, const Expr& guard, const Access* write) {
  if (!contains(e, Op::Load)) return;
  if (e.is(Op::Load) || e.is(Op::Reduce) || e.is(Op::Inlined)) return add_reads(site, e, guard, write);
  WorkBudget::spend();
  for (size_t i = 0; i < e->args.size(); ++i) {
    const bool is_lazy = i > 0 && (e.is(Op::Select) || e.is(Op::And) || e.is(Op::Or));
    add_reads_of_test(site, e[i], is_lazy ? both(guard, i == 2 || e.is(Op::Or) ? negate(e[0]) : e[0]) : guard, write);
  }
}

// A test on a counter guards a read even if data gives that counter its one value, so `single` is put in afterwards.
void Accesses::add_reads(const Site& site, const Expr& e, const Expr& guard, const Access* write,
                         const ExprMap<Expr>& single) {
  for (const Read& read : reads_in(e)) {
    Access access{.site = &site,
                  .buffer = read.load->name,
                  .cell = substitute(indices_of(read.load), single),
                  .condition = both(guard, substitute(both(inside(read.folds), read.condition), single)),
                  .folds = variables_of(read.folds),
                  .reads = true};
    if (is_false(access.condition)) continue;
    if (read.inlined) {
      access.statement = &nest_.inlined.at(read.inlined->name);
      access.iterators = substitute(Exprs(read.inlined->args.begin() + 1, read.inlined->args.end()), single);
    } else if (write != nullptr) {
      if (write->reads && access.buffer == write->buffer && access.cell == write->cell) continue;
      access.statement = write->statement;
      access.iterators = write->iterators;
    }
    const std::string name = access.buffer;
    physical_[name].push_back(&all_.emplace_back(std::move(access)));
  }
}

void Accesses::add_logical(const Access& access, const std::string& buffer) {
  const Buffer& named = nest_.buffers.at(buffer);
  if (named.kind == BufferKind::WriteCopy) return add_logical(access, named.source);
  if (named.kind != BufferKind::ReadCopy) return logical_[buffer].push_back(&access);
  // Each copy has one statement that fills it, and that is one read: of the source, or of another copy of that.
  const Site* filler = (*std::ranges::find_if(physical_.at(buffer), &Access::writes))->site;
  if (!filler->store->value.is(Op::Load)) internal_error("a copy is filled by more than a read");
  const std::string& source = filler->store->value->name;
  Access& through = all_.emplace_back(access);
  through.carriers.push_back(*std::ranges::find(physical_.at(source), filler, &Access::site));
  add_logical(through, source);
}

size_t Accesses::allocation_depth(const std::string& buffer) const {
  const auto found = allocation_depths_.find(buffer);
  return found == allocation_depths_.end() ? 0 : found->second;
}

bool Accesses::stands_for(const std::string& buffer, const std::string& source) const {
  const Buffer& named = nest_.buffers.at(buffer);
  return buffer == source || (named.kind == BufferKind::WriteCopy && stands_for(named.source, source));
}

Event Accesses::event(const Access& access, size_t shared) const {
  const Site& site = *access.site;
  const int64_t number = ++events_made_;
  Event event{.access = &access, .site = &site};
  Exprs own = access.folds;
  for (size_t depth = shared; depth < site.loops.size(); ++depth) {
    if (site.counters[depth] == site.loops[depth]->var) own.push_back(site.counters[depth]);
  }
  for (const Expr& var : own)
    event.vars.push_back(event.names[var] = variable(var->name + "@" + std::to_string(number)));
  const auto with_date = [&](const Expr& e) {
    // The length of a loop that may stop early is one number, whenever its flag is read.
    if (e.is(Op::Trips) && e[0].is(Op::Load)) {
      Exprs args = e->args;
      args[0] = dated(e[0], 0);
      return rebuild(e, std::move(args));
    }
    return !e.is(Op::Load) || nest_.buffers.at(e->name).is_timeless() ? e : dated(e, number);
  };
  const auto renamed = [&](Exprs list) {
    list = substitute(list, event.names);
    for (Expr& e : list) e = contains(e, Op::Load) ? rewrite(e, with_date) : e;
    return list;
  };
  event.time = renamed(site.counters);
  event.happens = renamed({both(site.domain, access.condition)})[0];
  event.outline = access.carriers.empty() ? renamed({site.outline})[0] : Expr();
  event.cell = renamed(access.cell);
  event.iterators = renamed(access.iterators);
  for (const Access* carrier : access.carriers) {
    // The value may have come from any earlier copying of this cell, within the loops that it is not known to outlive.
    const Event copy = this->event(*carrier);
    const std::string& filled = copy.site->store->buffer;
    const Exprs cell = substitute((*std::ranges::find_if(physical_.at(filled), &Access::writes))->cell, copy.names);
    const size_t window = fresh_within.contains(filled) ? fresh_within.at(filled) : nest_.storage.at(filled).lifetime;
    const Expr same_storage = all_equal(event.outer_time(window), copy.time);
    event.happens =
        all_of({event.happens, copy.happens, all_equal(event.cell, cell), same_storage, runs_before(copy, event)});
    event.vars.insert(event.vars.end(), copy.vars.begin(), copy.vars.end());
    event.site = copy.site;
    event.time = copy.time;
    event.cell = copy.cell;
  }
  return event;
}

}  // namespace plait
