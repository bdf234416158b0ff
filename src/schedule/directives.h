// The table of directives. To add one, write its function in its family's file and add a row.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "schedule/plan.h"

namespace plait {

// One directive being applied. Its arguments have the kinds that its row gives.
class Call {
 public:
  Call(Plan& plan, const Directive& directive) : plan(plan), directive(directive), where(directive.where) {}

  [[nodiscard]] size_t size() const { return directive.arguments.size(); }
  [[nodiscard]] const std::string& word(size_t i) const { return std::get<std::string>(directive.arguments[i].value); }
  [[nodiscard]] int64_t number(size_t i) const { return std::get<int64_t>(directive.arguments[i].value); }
  [[nodiscard]] int64_t positive(size_t i, const std::string& what) const;
  // An argument that names a stage, old or new, in full.
  [[nodiscard]] std::string name(size_t i) const { return qualified(directive.instance, word(i)); }
  [[nodiscard]] const Buffer& array(size_t i) const;
  [[nodiscard]] Stage& stage() const;
  // The stage, for a directive that changes its loops.
  [[nodiscard]] Stage& looping_stage() const;
  [[nodiscard]] Axis axis(size_t i) const { return axis_named(looping_stage(), word(i), where); }
  [[nodiscard]] Level level(size_t stage, size_t loop) const {
    return {name(stage), word(loop), where, directive.instance};
  }
  [[noreturn]] void fail(const std::string& message, const std::string& hint = "") const {
    schedule_error(message, where, hint);
  }

  Plan& plan;
  const Directive& directive;
  const Span& where;
};

struct DirectiveInfo {
  std::string_view name;
  // Arguments are words, but for n, ni, nj, depth and distance. "?" makes one optional and "..." repeats it.
  std::string_view arguments;
  std::string_view help;
  void (*apply)(const Call&);
};

std::span<const DirectiveInfo> directive_table();
// Its row. Throws a schedule error if it has none, or if its arguments do not fit that.
const DirectiveInfo& check_directive(const Directive& directive);
void apply_directive(Plan& plan, const Directive& directive);

enum class Tail : uint8_t { Guard, ShiftInwards, RoundUp };

// Splits a loop for every statement in it, and returns the inner part.
Expr split_loop(Plan& plan, const Axis& axis, const std::string& outer, const std::string& inner, int64_t n, Tail tail);
// Marks a loop, or with a positive `n` the inner part of its split.
void mark_loop(Plan& plan, const Axis& axis, LoopKind kind, int64_t n, const Span& where,
               Binding binding = Binding::None);

namespace directives {

// build_nest.cpp
void normalize(const Call& call);
// group_directives.cpp
void group(const Call& call);
// loops.cpp
void split(const Call& call);
void tile(const Call& call);
void fuse(const Call& call);
void reorder(const Call& call);
void skew(const Call& call);
void isolate(const Call& call);
void reverse(const Call& call);
void vectorize(const Call& call);
void unroll(const Call& call);
void parallel(const Call& call);
// statements.cpp
void fission(const Call& call);
void compute_with(const Call& call);
void sink(const Call& call);
void shift(const Call& call);
void pipeline(const Call& call);
void prefetch(const Call& call);
// placement.cpp
void inline_let(const Call& call);
void compute_root(const Call& call);
void compute_at(const Call& call);
void store_root(const Call& call);
void store_at(const Call& call);
void hoist_storage(const Call& call);
void fold_storage(const Call& call);
void store_in(const Call& call);
void split_storage(const Call& call);
void reorder_storage(const Call& call);
void align_storage(const Call& call);
void swizzle_storage(const Call& call);
// copies.cpp
void cache_read(const Call& call);
void cache_write(const Call& call);
void clone_in(const Call& call);
// reductions.cpp
void rfactor(const Call& call);
void atomic(const Call& call);
// gpu.cpp
void bind(const Call& call);
void mma(const Call& call);
void convert_layout(const Call& call);

}  // namespace directives
}  // namespace plait
