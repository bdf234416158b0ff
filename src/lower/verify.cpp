#include <fmt/format.h>

#include <set>

#include "ir/math.h"
#include "ir/print.h"
#include "lower/passes.h"

namespace plait {
namespace {

class Verifier {
 public:
  Verifier(const Nest& nest, const std::string& after, bool finished)
      : nest_(nest), after_(after), finished_(finished) {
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
  void require(bool holds, const std::string& fault) const {
    if (!holds) internal_error(fmt::format("after the pass {}: {}", after_, fault));
  }

  void check_forms(const Stmt& stmt) {
    ExprSet seen;
    for_each_expr(stmt, [&](const Expr& e) { check(e, seen); });
    if (const auto* store = stmt.as<Store>()) {
      require(names_.contains(store->buffer), "a store outside its allocation");
      require(store->value.scalar() == nest_.buffers.at(store->buffer).scalar, "a store of the wrong type");
    }
    if (const auto* loop = stmt.as<For>(); loop != nullptr && finished_)
      require(loop->kind <= LoopKind::Parallel && loop->members == 1, "a loop is left unlowered");
  }

  void check(const Expr& e, ExprSet& seen) {
    if (e.is(Op::Const) || (e->height > 1 && !seen.insert(e).second) || e.is(Op::Fold)) return;
    const bool is_named = e.is(Op::Var) || e.is(Op::Load) || e.is(Op::Gather);
    if (is_named && !names_.contains(e->name)) require(false, e->name + " is used outside its scope");
    const bool is_unlowered = e.is(Op::Opaque) || e.is(Op::Checked) || e.is(Op::Inlined) || is_transcendental(e->op) ||
                              (e.scalar() == Scalar::Index && e.lanes() > 1);
    if (finished_ && is_unlowered) require(false, to_string(e) + " is left unlowered");
    for (const Expr& arg : e->args) check(arg, seen);
  }

  const Nest& nest_;
  const std::string& after_;
  bool finished_;
  std::multiset<std::string> names_;
};

}  // namespace

void verify(const Nest& nest, const std::string& after, bool finished) {
  Verifier(nest, after, finished).check(nest.body);
}

}  // namespace plait
