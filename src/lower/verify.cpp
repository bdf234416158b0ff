#include <fmt/format.h>

#include <set>

#include "ir/math.h"
#include "ir/print.h"
#include "lower/passes.h"

namespace plait {
namespace {

class Verifier {
 public:
  Verifier(const Nest& nest, const std::string& after) : nest_(nest), after_(after) {
    for (const Size& size : nest.signature.sizes) names_.insert(size.name);
    for (const Parameter& parameter : nest.signature.parameters) names_.insert(parameter.name);
    for (const auto& [name, buffer] : nest.buffers) {
      if (buffer.kind == BufferKind::Table) names_.insert(name);
      for (size_t d = 0; buffer.is_argument() && d < buffer.rank(); ++d) names_.insert(stride_of(name, d)->name);
    }
  }

  void check(const Body& body) {
    std::vector<std::multiset<std::string>::iterator> lets;
    for (const Stmt& stmt : body) {
      check_forms(stmt);
      if (const auto* let = stmt.as<Let>()) lets.push_back(names_.insert(let->var->name));
      const auto* loop = stmt.as<For>();
      const auto* allocate = stmt.as<Allocate>();
      const auto bound = names_.insert(loop != nullptr ? loop->var->name : allocate != nullptr ? allocate->name : "");
      for_each_body(stmt, [this](const Body& inner) { check(inner); });
      names_.erase(bound);
    }
    for (const auto let : lets) names_.erase(let);
  }

 private:
  void require(bool holds, std::string_view fault) const {
    if (!holds) internal_error(fmt::format("after the pass {}: {}", after_, fault));
  }

  void forbid(Phase from, bool is_there, const char* form) const {
    if (is_there && nest_.phase >= from) require(false, std::string(form) + " is left");
  }

  void check_forms(const Stmt& stmt) {
    ExprSet seen;
    for_each_expr(stmt, [&](const Expr& e) { check(e, seen); });
    if (const auto* store = stmt.as<Store>()) check(*store);
    if (const auto* loop = stmt.as<For>()) {
      const bool has_width = loop->kind >= LoopKind::Vector;
      forbid(Phase::Expanded, bool(loop->only_if), "a test for threads");
      forbid(Phase::Shaped, loop->members > 1, "a fused loop");
      forbid(Phase::Shaped, has_width && (loop->lo != 0 || loop->hi != loop->width), "a loop that is not its width");
      forbid(Phase::Unrolled, loop->kind == LoopKind::Unrolled, "an unrolled loop");
      forbid(Phase::Vectorized, has_width, "a vector loop");
    }
    if (const auto* allocate = stmt.as<Allocate>()) {
      const bool is_settled = allocate->elements && allocate->memory != Memory::Auto &&
                              (allocate->elements.is(Op::Const) || allocate->memory >= Memory::Heap);
      forbid(Phase::Flat, !is_settled, "an allocation with no size or memory");
    }
    if (const auto* branch = stmt.as<If>()) require(branch->condition.lanes() == 1, "a branch on a vector");
    require(nest_.phase > Phase::Scheduled || stmt.as<Let>() == nullptr, "a named value comes too early");
  }

  void check(const Store& store) const {
    require(names_.contains(store.buffer), "a store outside its allocation");
    require(store.value.scalar() == nest_.buffers.at(store.buffer).scalar, "a store of the wrong type");
    check_rank(store.buffer, store.indices.size());
    forbid(Phase::Expanded, store.predicate.lanes() == 1 && !is_true(store.predicate), "a store under a test");
    const auto has_its_lanes = [&](const Expr& e) { return !e || is_true(e) || e.lanes() == store.value.lanes(); };
    require(has_its_lanes(store.predicate) && has_its_lanes(store.offsets), "a store whose lanes differ");
  }

  void check_rank(const std::string& buffer, size_t indices) const {
    if (indices != (nest_.phase >= Phase::Flat ? 1 : nest_.buffers.at(buffer).rank()))
      require(false, buffer + " has the wrong number of indices");
  }

  void check(const Expr& e, ExprSet& seen) {
    if (e.is(Op::Const) || (e->height > 1 && !seen.insert(e).second)) return;
    forbid(Phase::Expanded, e.is(Op::Reduce) || e.is(Op::Checked) || e.is(Op::Inlined) || e.is(Op::Tree),
           "a reduction, check or let");
    if (e.is(Op::Reduce)) return;
    const bool is_named = e.is(Op::Var) || e.is(Op::Load) || e.is(Op::Gather);
    if (is_named && !names_.contains(e->name)) require(false, e->name + " is used outside its scope");
    if (e.is(Op::Load)) check_rank(e->name, e->args.size() - 1);
    if (e.lanes() > 1 && (nest_.phase < Phase::Unrolled || e.scalar() == Scalar::Index))
      require(false, to_string(e) + " may not have lanes");
    forbid(Phase::Vectorized, is_transcendental(e->op), "a transcendental function");
    const bool converts = e.is(Op::Cast) && (e.scalar() == Scalar::BF16 || e[0].scalar() == Scalar::BF16);
    forbid(Phase::Widened, converts || (e->op >= Op::Add && e->op <= Op::Le && is_half(e[0].scalar())),
           "arithmetic on halves");
    forbid(Phase::Final, e.is(Op::Opaque), "an opaque index");
    for (const Expr& arg : e->args) check(arg, seen);
  }

  const Nest& nest_;
  const std::string& after_;
  std::multiset<std::string> names_;
};

}  // namespace

void verify(const Nest& nest, const std::string& after) { Verifier(nest, after).check(nest.body); }

}  // namespace plait
