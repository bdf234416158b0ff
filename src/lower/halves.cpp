#include "lower/halves.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/index.h"
#include "ir/print.h"
#include "lower/passes.h"
#include "plait/runtime.h"
#include "poly/solver.h"

namespace plait {
namespace {

const std::string kBlockAddress = "kept#bound";
const std::string kBlockBytes = "bytes#bound";
const std::string kStep = "step#bound";
constexpr int64_t kWordBytes = 8;

Expr word_of(const Expr& e) { return cast(Scalar::I64, e); }
Expr address_at(const Expr& offset) { return variable(kBlockAddress, Scalar::I64) + word_of(offset); }

// Adds an array to the `bytes` of a block, and returns its address. Vectors may read a little past its end.
Expr reserve_after(Expr& bytes, const Expr& elements, Scalar scalar) {
  const Expr more = divide_up(max(elements, 0) * bytes_of(scalar), kKeptAlignment) * kKeptAlignment + kKeptAlignment;
  return address_at(std::exchange(bytes, bytes + more));
}

int64_t slot_bytes(const Parameter& parameter, const Buffers& buffers) {
  if (parameter.kind != Parameter::Kind::Array) return kWordBytes;
  return static_cast<int64_t>(sizeof(plait_array) + (kWordBytes * buffers.at(parameter.name).as_passed().rank()));
}

// The names that a statement uses and does not define, and the arrays among them that it writes.
struct Uses {
  explicit Uses(const Stmt& whole) {
    std::set<std::string> own;
    walk({&whole, 1}, [&](const Stmt& stmt) {
      if (const auto* store = stmt.as<Store>()) written.insert(store->buffer);
      if (stmt.as<Count>() != nullptr && &stmt == &whole) read.insert("#clock");
      if (const auto* loop = stmt.as<For>()) own.insert(loop->var->name);
      if (const auto* allocate = stmt.as<Allocate>()) own.insert(allocate->name);
      if (const auto* let = stmt.as<Let>(); let != nullptr && &stmt != &whole) own.insert(let->var->name);
      for_each_expr(stmt, [&](const Expr& e) {
        visit(e, [&](const Expr& node) {
          return node.is(Op::Var) || node.is(Op::Load) ? (read.insert(node->name), true) : true;
        });
      });
    });
    if (const auto* let = whole.as<Let>()) written.insert(let->var->name);
    for (std::set<std::string>* names : {&read, &written})
      std::erase_if(*names, [&](const std::string& name) { return own.contains(name); });
  }

  std::set<std::string> read;
  std::set<std::string> written;
};

// Sorts the statements that stand in no loop.
class HalfSorter {
 public:
  HalfSorter(Nest& nest, std::set<std::string> known) : known_(std::move(known)) {
    for (const auto& [name, buffer] : nest.buffers) {
      if (buffer.kind == BufferKind::Table) known_.insert(name);
    }
    list(nest.body);
    // An array is known ahead until a statement that is not is found to write it, or to read it before its last write.
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      std::set<std::string> read_late;
      for (const auto& [stmt, uses] : statements_) {
        const bool is_early = this->is_early(uses) && std::ranges::none_of(uses.written, [&](const std::string& name) {
                                return read_late.contains(name);
                              });
        if (is_early) continue;
        for (const std::string& name : uses.written) has_changed = known_.erase(name) > 0 || has_changed;
        read_late.insert(uses.read.begin(), uses.read.end());
      }
      for (const auto& [name, elements] : arrays_) {
        if (!is_known(elements)) has_changed = known_.erase(name) > 0 || has_changed;
      }
      read_late_ = std::move(read_late);
    }
  }

  [[nodiscard]] const std::set<std::string>& read_late() const { return read_late_; }

  // `place` gives the address of an array that passes between the halves.
  void keep_half(Body& body, bool keeps_early, const std::function<Expr(const Expr&, Scalar)>& place) {
    Body result;
    for (Stmt& stmt : body) {
      if (auto* allocate = stmt.as<Allocate>()) {
        const bool is_early = known_.contains(allocate->name);
        const bool passes = is_early && read_late_.contains(allocate->name);
        if (passes) {
          allocate->address = place(substitute(allocate->elements, values_), allocate->scalar);
          allocate->memory = Memory::Heap;
        }
        keep_half(allocate->body, keeps_early, place);
        passes || is_early == keeps_early ? result.push_back(std::move(stmt))
                                          : append(result, std::move(allocate->body));
        continue;
      }
      const bool is_early = this->is_early(Uses(stmt));
      const auto* let = stmt.as<Let>();
      if (let != nullptr) values_[let->var] = substitute(let->value, values_);
      if (is_early == keeps_early || (let != nullptr && is_early)) result.push_back(std::move(stmt));
    }
    body = std::move(result);
  }

 private:
  void list(const Body& body) {
    for (const Stmt& stmt : body) {
      if (const auto* allocate = stmt.as<Allocate>()) {
        arrays_.emplace_back(*known_.insert(allocate->name).first, allocate->elements);
        list(allocate->body);
        continue;
      }
      // A value that is read from memory could not be named again for the size of a kept array.
      if (const auto* let = stmt.as<Let>(); let != nullptr && !contains(let->value, Op::Load))
        known_.insert(let->var->name);
      statements_.emplace_back(&stmt, Uses(stmt));
    }
  }

  [[nodiscard]] bool is_known(const Expr& e) const { return is_early(Uses(If{e})); }
  [[nodiscard]] bool is_early(const Uses& uses) const {
    const auto has = [&](const std::string& name) { return known_.contains(name); };
    return std::ranges::all_of(uses.read, has) && std::ranges::all_of(uses.written, has);
  }

  std::set<std::string> known_;
  std::set<std::string> read_late_;
  std::vector<std::pair<const Stmt*, Uses>> statements_;
  std::vector<std::pair<std::string, Expr>> arrays_;
  ExprMap<Expr> values_;
};

}  // namespace

bool has_const_arguments(const Signature& signature) {
  return std::ranges::any_of(signature.parameters, &Parameter::is_const);
}

std::map<std::string, int64_t> kept_slots(const Signature& signature, const Buffers& buffers) {
  std::map<std::string, int64_t> slots;
  for (int64_t next = 0; const Parameter& parameter : signature.parameters) {
    if (parameter.is_const) slots[parameter.name] = std::exchange(next, next + slot_bytes(parameter, buffers));
  }
  return slots;
}

std::vector<Size> const_sizes(const Signature& signature, const Buffers& buffers) {
  std::vector<Size> sizes;
  for (Size size : signature.sizes) {
    const auto shows_it = [&](const Parameter& parameter) {
      if (!parameter.is_const || parameter.name == size.parameter) return parameter.is_const;
      const Exprs extents =
          parameter.kind == Parameter::Kind::Array ? buffers.at(parameter.name).as_passed().extents : Exprs();
      for (int d = 0; d < std::ssize(extents); ++d) {
        const Linear sum(extents[d]);
        if (sum.terms.size() != 1 || sum.terms[0].atom != size.value || sum.terms[0].factor <= 0) continue;
        size = {size.name, size.value, parameter.name, d, sum.terms[0].factor, sum.offset};
        return true;
      }
      return false;
    };
    if (std::ranges::any_of(signature.parameters, shows_it)) sizes.push_back(size);
  }
  return sizes;
}

Halves::Halves(const Nest& general_variant, Half half)
    : half_(half), signature_{.name = general_variant.signature.name} {
  const Signature& whole = general_variant.signature;
  Buffers declared = general_variant.buffers;
  for (auto& [name, buffer] : declared) buffer.restore_declared_shape();
  slots_ = kept_slots(whole, declared);
  signature_.sizes = const_sizes(whole, declared);
  for (const Size& size : signature_.sizes) known_.insert(size.name);
  const auto is_known = [&](const Expr& e) { return std::ranges::includes(known_, Uses(If{e}).read); };
  for (const Requirement& requirement : whole.requirements) {
    if (!requirement.message.empty() && is_known(requirement.condition)) signature_.requirements.push_back(requirement);
  }
  int64_t header = 0;
  for (const Parameter& parameter : whole.parameters) {
    if (!parameter.is_const) continue;
    signature_.parameters.push_back(parameter);
    header += slot_bytes(parameter, declared);
    bool is_whole = true;
    Buffer* array = parameter.kind == Parameter::Kind::Array
                        ? &(arguments_[parameter.name] = declared.at(parameter.name))
                        : nullptr;
    for (size_t d = 0; array != nullptr && d < array->rank(); ++d) {
      known_.insert(stride_of(parameter.name, d)->name);
      if (is_known(array->extents[d])) continue;
      // Only a call can say whether this extent is right, so nothing is read from the array before one.
      is_whole = false;
      array->extents[d] = variable(fmt::format("{}.extent{}", parameter.name, d));
      signature_.sizes.push_back({array->extents[d]->name, array->extents[d], parameter.name, static_cast<int>(d)});
    }
    if (is_whole) known_.insert(parameter.name);
  }
  bytes_ = divide_up(header, kKeptAlignment) * kKeptAlignment;
}

Expr Halves::reserve(const Expr& elements, Scalar scalar) { return reserve_after(bytes_, elements, scalar); }

void Halves::note_groups(const Body& calls) {
  walk(calls, [&](const Stmt& stmt) {
    const auto* invoke = stmt.as<Invoke>();
    if (invoke == nullptr) return;
    const bool is_new = !groups_.contains(invoke->callee.get());
    std::set<std::string>& known = groups_[invoke->callee.get()].known;
    for (const auto& [name, value] : invoke->arguments) {
      const bool is_known =
          value.is(Op::Load) ? known_.contains(value->name)
                             : std::ranges::includes(known_, Uses(If{value}).read) && value.scalar() == Scalar::Index;
      std::vector<std::string> names = {name};
      for (size_t d = 0; value.is(Op::Load) && d < invoke->callee->buffers.at(name).as_passed().rank(); ++d)
        names.push_back(stride_of(name, d)->name);
      for (const std::string& each : names)
        !is_known ? void(known.erase(each)) : is_new ? void(known.insert(each)) : void();
    }
  });
}

void Halves::cut_group(const Nest* original, Nest& nest) {
  Group& group = groups_.at(original);
  HalfSorter sorter(nest, group.known);
  group.read_late = sorter.read_late();
  nest.signature.parameters.push_back({kBlockAddress, Parameter::Kind::Scalar, Scalar::I64});
  Nest first = nest;
  for (Nest* half : {&first, &nest}) {
    group.bytes = 0;
    sorter.keep_half(half->body, half == &first || half_ != Half::Run,
                     [&](const Expr& elements, Scalar scalar) { return reserve_after(group.bytes, elements, scalar); });
  }
  group.preparation = to_string(group.bytes) + to_string(first);
}

void Halves::move_group(const Nest* original, const Nest* lowered) {
  auto entry = groups_.extract(original);
  entry.key() = lowered;
  groups_.insert(std::move(entry));
}

void Halves::cut_calls(Body& body, const Expr& is_possible) {
  Body preparations;
  size_t position = 0;
  walk(body, [&](Stmt& stmt) {
    auto* invoke = stmt.as<Invoke>();
    if (invoke == nullptr) return;
    const Group& group = groups_.at(invoke->callee.get());
    for (const auto& [name, value] : invoke->arguments) {
      if (value.is(Op::Load) && group.read_late.contains(name)) read_late_.insert(value->name);
    }
    Expr& address = addresses_[fmt::format("{} {} {}", position++, to_string(is_possible), group.preparation)];
    const bool is_new = !address;
    if (is_new) address = reserve(select(is_possible, group.bytes, 0), Scalar::U8);
    if (is_new && group.bytes != 0) {
      Invoke own = *invoke;
      std::erase_if(own.arguments, [&](const auto& argument) { return !group.known.contains(argument.first); });
      for (const auto& [name, value] : own.arguments) {
        if (value.is(Op::Load)) steps_that_read_.try_emplace(value->name, steps_, 0).first->second.second = steps_;
      }
      own.arguments.emplace_back(kBlockAddress, address);
      const Expr step = variable(kStep, Scalar::I64);
      const Expr is_due = either(eq(step, word_of(steps_++)), lt(step, word_of(0)));
      append(preparations, guarded(half_ == Half::Prepare ? is_due : boolean(true), only(std::move(own))));
    }
    invoke->arguments.emplace_back(kBlockAddress, address);
  });
  if (half_ != Half::Run) body = std::move(preparations);
}

Expr Halves::cut(Nest& nest) {
  Exprs others;
  for (const Size& size : nest.signature.sizes) {
    if (size.value.is(Op::Var) && !known_.contains(size.name)) others.push_back(size.value);
  }
  Expr is_possible = Solver(signature_).eliminate({others, affine_part(nest.signature.preconditions())});
  nest.signature.parameters.push_back({kBlockAddress, Parameter::Kind::Scalar, Scalar::I64});
  if (half_ == Half::Prepare) nest.signature.parameters.push_back({kStep, Parameter::Kind::Scalar, Scalar::I64});
  if (!distinct_invokes(nest.body).empty()) return cut_calls(nest.body, is_possible), is_possible;
  has_steps_ = false;
  HalfSorter sorter(nest, known_);
  read_late_.insert(sorter.read_late().begin(), sorter.read_late().end());
  sorter.keep_half(nest.body, half_ != Half::Run, [&](const Expr& elements, Scalar scalar) {
    return reserve(select(is_possible, elements, 0), scalar);
  });
  return is_possible;
}

Body Halves::copy_of(const Parameter& parameter, Buffers& buffers) {
  const auto kept = [&](const std::string& role, Scalar scalar, const Expr& address,
                        const std::function<Body(const std::string&)>& fill) {
    const std::string name = fmt::format("{}_{}#bound", parameter.name, role);
    buffers[name] = {.name = name, .scalar = scalar, .kind = BufferKind::Var};
    return only(Allocate{
        .name = name, .scalar = scalar, .memory = Memory::Heap, .elements = 1, .body = fill(name), .address = address});
  };
  const Expr slot = address_at(slots_.at(parameter.name));
  if (parameter.kind != Parameter::Kind::Array) {
    const Expr value = parameter.kind == Parameter::Kind::Size
                           ? word_of(std::ranges::find(signature_.sizes, parameter.name, &Size::name)->value)
                           : variable(parameter.name, parameter.scalar);
    return kept("slot", parameter.scalar, slot, [&](const std::string& name) { return only(Store{name, {0}, value}); });
  }
  const Buffer array = arguments_.at(parameter.name);
  const Buffer passed = array.as_passed();
  Expr count = 1;
  Expr from = 0;
  Expr to = 0;
  std::vector<For> loops;
  for (size_t d = array.rank(); d-- > 0; count = count * array.extents[d]) {
    const Expr& counter = loops.emplace_back(For{variable(fmt::format("d{}#bound", d)), 0, array.extents[d]}).var;
    from = from + counter * (d + 1 >= passed.rank() ? count : stride_of(array.name, d));
    to = to + counter * count;
  }
  const Expr data = reserve(count, array.scalar);
  Body body = kept("copy", array.scalar, data, [&](const std::string& name) {
    Body inner = only(Store{name, {to}, load(array.name, array.scalar, {from})});
    for (For& loop : loops) {
      loop.body = std::move(inner);
      inner = only(std::move(loop));
    }
    return inner;
  });
  // Its room is then never touched, and so costs no memory.
  if (!read_late_.contains(array.name)) body.clear();
  const int64_t type = type_code_of(passed.scalar) | (bits_of(passed.scalar) << 8) | (1 << 16);
  static_assert(sizeof(plait_array) == 6 * kWordBytes);
  Exprs words = {data,
                 word_of(PLAIT_CPU),
                 word_of(static_cast<int64_t>(passed.rank()) | (type << 32)),
                 slot + word_of(static_cast<int64_t>(sizeof(plait_array))),
                 word_of(0),
                 word_of(0)};
  for (const Expr& extent : passed.extents) words.push_back(word_of(extent));
  append(body, kept("slot", Scalar::I64, slot, [&](const std::string& name) {
           Body stores;
           for (const Expr& word : words) stores.emplace_back(Store{name, {std::ssize(stores)}, word});
           return stores;
         }));
  return body;
}

void Halves::finish(Nest& nest, const std::function<Body(Body, const Buffers&)>& lowered) {
  if (half_ == Half::Run) return;
  std::erase_if(nest.buffers, [](const auto& entry) { return entry.second.is_argument(); });
  nest.buffers.insert(arguments_.begin(), arguments_.end());
  Buffer& answers =
      nest.buffers[kBlockBytes] = {.name = kBlockBytes, .scalar = Scalar::I64, .kind = BufferKind::Output};
  Body stores;
  if (half_ == Half::Prepare) {
    answers.dimensions = {"answer"};
    answers.extents = {2 + (2 * std::ssize(signature_.parameters))};
    const auto answer = [&](int64_t word) {
      stores.emplace_back(Store{kBlockBytes, {1 + std::ssize(stores)}, word_of(word)});
    };
    answer(has_steps_ ? steps_ : 0);
    for (const Parameter& parameter : signature_.parameters) {
      const auto [first, last] = steps_that_read_[parameter.name];
      answer(first);
      answer(read_late_.contains(parameter.name) ? kReadByCalls : last);
    }
  }
  Body copies;
  for (const Parameter& parameter : half_ == Half::Keep ? signature_.parameters : std::vector<Parameter>())
    append(copies, copy_of(parameter, nest.buffers));
  append(nest.body, lowered(std::move(copies), nest.buffers));
  stores.emplace_back(Store{kBlockBytes, {0}, word_of(max(bytes_, kKeptAlignment))});
  Body body = lowered(std::move(stores), nest.buffers);
  append(body, guarded(negate(eq(address_at(0), word_of(0))), std::move(nest.body)));
  nest.body = std::move(body);
  nest.signature = signature_;
  nest.signature.parameters.push_back({kBlockAddress, Parameter::Kind::Scalar, Scalar::I64});
  if (half_ == Half::Prepare) nest.signature.parameters.push_back({kStep, Parameter::Kind::Scalar, Scalar::I64});
  nest.signature.parameters.push_back({kBlockBytes, Parameter::Kind::Array, Scalar::I64});
}

}  // namespace plait
