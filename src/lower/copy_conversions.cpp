#include "lower/copy_conversions.h"

#include <algorithm>
#include <map>

#include "lower/dot_products.h"
#include "lower/passes.h"

namespace plait {
namespace {

constexpr int kTallestConversion = 12;

// The one load that `e` depends on, if all else in it is the same throughout a call.
Expr only_load_in(const Expr& e, const Signature& signature) {
  Exprs loads;
  bool is_steady = true;
  visit(e, [&](const Expr& node) {
    if (node.is(Op::Load)) loads.push_back(node);
    if (node.is(Op::Var)) is_steady &= std::ranges::count(signature.parameters, node->name, &Parameter::name) > 0;
    is_steady &= node.is(Op::Load) || node->op <= Op::Bitcast;
    return is_steady && !node.is(Op::Load);
  });
  return is_steady && loads.size() == 1 ? loads[0] : Expr();
}

Expr cell_of(Scalar scalar) { return variable("#cell", scalar); }

// Numbers that are stored in pairs are meant for the instruction that multiplies pairs of 16 bits.
ExprMap<Expr> conversions_of(const Store& store, const Lowering& lowering) {
  ExprMap<Expr> conversions = conversions_in(store.value, lowering.nest.signature);
  const std::vector<NarrowProduct> products = narrow_products(store, lowering.target);
  if (products.size() != 1 || !products[0].left.is(Op::Load) || !products[0].right.is(Op::Load)) return conversions;
  const NarrowProduct* product = products.data();
  const auto is_paired = [&](const Expr& read) {
    const auto storage = lowering.nest.storage.find(read->name);
    return storage != lowering.nest.storage.end() && !storage->second.layout.empty() &&
           storage->second.layout.back().size == 2;
  };
  const auto reads_a_factor = [&](const Expr& e) {
    return reads(e, product->left->name) || reads(e, product->right->name);
  };
  if ((is_paired(product->left) || is_paired(product->right)) &&
      std::ranges::none_of(product->left->args, reads_a_factor) &&
      std::ranges::none_of(product->right->args, reads_a_factor)) {
    for (const Expr& read : {product->left, product->right})
      conversions[read] = is_float(read.scalar()) ? read : cast(Scalar::I16, read);
  }
  return conversions;
}

// For each copy, what all its readers make of a cell.
std::map<std::string, Expr> shared_conversions(const Lowering& lowering) {
  std::map<std::string, Expr> shared;
  const auto note = [&](const Expr& read, const Expr& converted) {
    if (lowering.nest.buffers.at(read->name).kind != BufferKind::ReadCopy) return;
    const Expr function = substitute(converted, read, cell_of(read.scalar()));
    if (shared.try_emplace(read->name, function).first->second != function) shared[read->name] = cell_of(read.scalar());
  };
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    for_each_expr(stmt, [&](const Expr& whole) {
      const bool is_step = store != nullptr && &whole == &store->value && reads(whole, store->buffer);
      const ExprMap<Expr> conversions = is_step ? conversions_of(*store, lowering) : ExprMap<Expr>();
      visit(whole, [&](const Expr& e) {
        if (e.is(Op::Load)) note(e, is_step ? conversions.at(e) : e);
        return contains(e, Op::Load);
      });
    });
  });
  std::erase_if(shared, [](const auto& entry) { return entry.second.is(Op::Var); });
  // What binding packs comes from memory in each call, and so stays narrow.
  walk(lowering.nest.body, [&](const Stmt& stmt) {
    const auto* store = stmt.as<Store>();
    if (store != nullptr && store->value.is(Op::Load) && shared.contains(store->buffer) &&
        lowering.nest.buffers.at(store->value->name).is_known_ahead && is_float(shared.at(store->buffer).scalar()) &&
        bytes_of(shared.at(store->buffer).scalar()) > bytes_of(store->value.scalar()))
      shared.erase(store->buffer);
  });
  return shared;
}

}  // namespace

ExprMap<Expr> conversions_in(const Expr& value, const Signature& signature) {
  ExprMap<Expr> conversions;
  const auto note = [&](const Expr& read, const Expr& part) {
    if (conversions.try_emplace(read, part).first->second != part) conversions[read] = read;
  };
  visit(value, [&](const Expr& e) {
    if (!contains(e, Op::Load)) return false;
    const bool may_convert = !e.is(Op::Load) && is_float(e.scalar()) && e->height <= kTallestConversion;
    const Expr read = e.is(Op::Load) ? e : may_convert ? only_load_in(e, signature) : Expr();
    if (!read) return true;
    note(read, e);
    for (const Expr& index : read->args) {
      for (const auto& [inner, part] : conversions_in(index, signature)) note(inner, inner);
    }
    return false;
  });
  return conversions;
}

void convert_in_copies(Lowering& lowering) {
  const Buffers& buffers = lowering.nest.buffers;
  if (std::ranges::none_of(buffers, [](const auto& entry) { return entry.second.kind == BufferKind::ReadCopy; }))
    return;
  // A test that always holds would hide a narrow product.
  const auto has_pairs = [](const auto& entry) {
    return !entry.second.layout.empty() && entry.second.layout.back().size == 2;
  };
  if (std::ranges::any_of(lowering.nest.storage, has_pairs)) simplify(lowering);
  const std::map<std::string, Expr> shared = shared_conversions(lowering);
  if (shared.empty()) return;
  const auto converted = [&](const std::string& copy, const Expr& cell) {
    return substitute(shared.at(copy), cell_of(cell.scalar()), cell);
  };
  walk(lowering.nest.body, [&](Stmt& stmt) {
    if (auto* allocate = stmt.as<Allocate>(); allocate != nullptr && shared.contains(allocate->name))
      allocate->scalar = shared.at(allocate->name).scalar();
    auto* store = stmt.as<Store>();
    if (store == nullptr) return;
    ExprMap<Expr> replacements;
    visit(store->value, [&](const Expr& e) {
      if (!e.is(Op::Load) || !shared.contains(e->name)) return contains(e, Op::Load);
      const Expr ready = load(e->name, shared.at(e->name).scalar(), indices_of(e), e->args.back());
      // A byte is read through a cast that is wider still.
      replacements[is_float(ready.scalar()) ? converted(e->name, e) : e] = ready;
      return true;
    });
    store->value = substitute(store->value, replacements);
    if (shared.contains(store->buffer)) store->value = converted(store->buffer, store->value);
  });
  for (const auto& [name, function] : shared) lowering.nest.buffers.at(name).scalar = function.scalar();
}

}  // namespace plait
