#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>
#include <numeric>
#include <ranges>

#include "backend/llvm/emitter.h"
#include "ir/index.h"
#include "plait/runtime.h"

namespace plait {
namespace {

// What a load reads when its predicate is false: enough for the widest vector.
constexpr uint64_t kSpareBytes = 2048;

int lanes_in(const llvm::Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector == nullptr ? 1 : static_cast<int>(vector->getNumElements());
}

// The vector that `e` is made from by joining halves with `op`, again and again. A mask takes one test for that.
Expr before_halving(const Expr& e, Op op) {
  const auto is_half = [&](int side) {
    return e[side].is(Op::Shuffle) && e[side]->args == e[0]->args && e[side]->args.size() == 1 &&
           e[side][0].lanes() == 2 * e.lanes() &&
           std::ranges::equal(e[side]->numbers,
                              std::views::iota(int64_t{e.lanes()} * side, int64_t{e.lanes()} * (side + 1)));
  };
  return e.is(op) && is_half(0) && is_half(1) ? before_halving(e[0][0], op) : e;
}

}  // namespace

llvm::Type* Emitter::type_of(Scalar scalar, int lanes) {
  llvm::Type* element = b_.getIntNTy(scalar == Scalar::Bool ? 1 : bits_of(scalar));
  if (scalar == Scalar::F32 || scalar == Scalar::F64)
    element = scalar == Scalar::F32 ? b_.getFloatTy() : b_.getDoubleTy();
  return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
}

llvm::Value* Emitter::to_memory(Value* value, Scalar scalar) {
  return scalar == Scalar::Bool ? b_.CreateZExt(value, memory_type(scalar, lanes_in(value))) : value;
}

llvm::Value* Emitter::from_memory(Value* value, Scalar scalar) {
  return scalar == Scalar::Bool ? b_.CreateIsNotNull(value) : value;
}

// No two buffers overlap unless both are only read, so each is a type of its own to alias analysis.
void Emitter::tag(llvm::Instruction* access, const std::string& buffer) {
  llvm::MDNode*& node = shared_.alias_tags[buffer];
  if (node == nullptr) {
    llvm::MDBuilder metadata(b_.getContext());
    llvm::MDNode* type = metadata.createTBAAScalarTypeNode(buffer, metadata.createTBAARoot("plait"));
    node = metadata.createTBAAStructTagNode(type, type, 0);
  }
  access->setMetadata(llvm::LLVMContext::MD_tbaa, node);
}

llvm::Value* Emitter::emitted(const Expr& e) const {
  const ExprMap<Value*>& known = contains(e, Op::Load) || contains(e, Op::Gather) ? current_ : pure_;
  return known.contains(e) ? known.at(e) : nullptr;
}

llvm::Value* Emitter::value(const Expr& e) {
  if (e.is(Op::Var)) return names_.at(e->name).value;
  const bool is_pure = !contains(e, Op::Load) && !contains(e, Op::Gather);
  ExprMap<Value*>& known = is_pure ? pure_ : current_;
  if (const auto found = known.find(e); found != known.end()) return found->second;
  Value* result = compute(e);
  if (is_pure) pure_order_.push_back(e);
  return known[e] = result;
}

llvm::Value* Emitter::compute(const Expr& e) {
  llvm::Type* type = type_of(e.scalar(), e.lanes());
  switch (e->op) {
    case Op::Const: {
      const unsigned width = type->getScalarSizeInBits();
      llvm::Type* bits = type->getWithNewType(b_.getIntNTy(width));
      return b_.CreateBitCast(llvm::ConstantInt::get(bits, llvm::APInt(64, e->value).trunc(width)), type);
    }
    case Op::Sum: return sum(e);
    case Op::Load: return load(e);
    case Op::Gather: return gather(e);
    case Op::Dot: return dot(e);
    case Op::Shuffle: return shuffle(e);
    case Op::Field: {
      Value* result = field(e);
      return result->getType()->isPointerTy() ? b_.CreatePtrToInt(result, type) : b_.CreateZExt(result, type);
    }
    default: break;
  }
  if (const Expr mask = e.lanes() == 1 && (e.is(Op::And) || e.is(Op::Or)) ? before_halving(e, e->op) : e; mask != e)
    return e.is(Op::And) ? b_.CreateAndReduce(value(mask)) : b_.CreateOrReduce(value(mask));
  if (e.is(Op::Select)) return choose(e);
  std::vector<Value*> args;
  for (const Expr& arg : e->args) args.push_back(value(arg));
  switch (e->op) {
    case Op::Broadcast: return b_.CreateVectorSplat(e.lanes(), args[0]);
    case Op::Bitcast: return b_.CreateBitCast(args[0], type);
    case Op::Cast: return convert(e, args[0]);
    default: return is_float(e[0].scalar()) ? float_operation(e, args) : integer_operation(e, args);
  }
}

// Whether `arm` would add a long stretch of arithmetic to what is at hand and to `other`.
bool Emitter::is_worth_a_branch(const Expr& arm, const Expr& other) const {
  constexpr size_t kLongArm = 128;
  if (arm->height < other->height + 16) return false;
  size_t operations = 0;
  ExprSet seen;
  visit(other, [&](const Expr& e) { return emitted(e) == nullptr && seen.insert(e).second; });
  visit(arm, [&](const Expr& e) {
    const bool is_new = operations < kLongArm && e->op >= Op::Add && emitted(e) == nullptr && !seen.contains(e);
    operations += is_new ? 1 : 0;
    return is_new;
  });
  return operations == kLongArm;
}

llvm::Value* Emitter::choose(const Expr& e) {
  Value* condition = value(e[0]);
  if (!is_worth_a_branch(e[1], e[2])) {
    Value* chosen = value(e[1]);
    Value* result = b_.CreateSelect(condition, chosen, value(e[2]));
    // LLVM would make a branch of one that a recurrence waits for, whatever the odds of predicting data.
    if (auto* made = llvm::dyn_cast<llvm::SelectInst>(result); made != nullptr && e.lanes() == 1 && !is_affine(e[0]))
      made->setMetadata(llvm::LLVMContext::MD_unpredictable, llvm::MDNode::get(b_.getContext(), {}));
    return result;
  }
  Value* otherwise = value(e[2]);
  llvm::BasicBlock* before = b_.GetInsertBlock();
  llvm::BasicBlock* needed = block("needed");
  llvm::BasicBlock* after = block("chosen");
  b_.CreateCondBr(e.lanes() == 1 ? condition : b_.CreateOrReduce(condition), needed, after);
  b_.SetInsertPoint(needed);
  const size_t outside = pure_order_.size();
  auto at_hand = std::pair(current_, words_);
  Value* mixed = b_.CreateSelect(condition, value(e[1]), otherwise);
  std::tie(current_, words_) = std::move(at_hand);
  forget_since(outside);
  needed = b_.GetInsertBlock();
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
  llvm::PHINode* result = b_.CreatePHI(otherwise->getType(), 2);
  result->addIncoming(otherwise, before);
  result->addIncoming(mixed, needed);
  return result;
}

size_t Emitter::depth_of(const Expr& e) {
  if (e.is(Op::Var)) return names_.at(e->name).depth;
  if (contains(e, Op::Load) || contains(e, Op::Gather)) return depth_ + 1;
  size_t depth = 0;
  for (const Expr& arg : e->args) depth = std::max(depth, arg->height > 8 ? depth_ : depth_of(arg));
  return depth;
}

// Outer terms first, so that their sum can leave the inner loops.
llvm::Value* Emitter::sum(const Expr& e) {
  std::vector<std::pair<size_t, size_t>> order;
  for (size_t i = 0; i < e->args.size(); ++i) order.emplace_back(depth_of(e[i]), i);
  std::ranges::sort(order);
  Value* total = nullptr;
  for (const auto& [depth, i] : order) {
    Value* term = e->numbers[i] == 1 ? value(e[i]) : b_.CreateMul(value(e[i]), b_.getInt64(e->numbers[i]));
    total = total == nullptr ? term : b_.CreateAdd(total, term);
  }
  return e->value == 0 ? total : b_.CreateAdd(total, b_.getInt64(e->value));
}

// The part that the innermost loop does not change, then the part that it does, then the constant.
llvm::Value* Emitter::address(const std::string& buffer, Scalar scalar, const Expr& index) {
  const Linear whole(index);
  Linear outer;
  Linear inner;
  for (const auto& [atom, factor] : whole.terms) (depth_of(atom) < depth_ ? outer : inner).add(atom, factor);
  Value* pointer = names_.at(buffer).value;
  for (const Expr& part : {outer.expr(), inner.expr(), Expr(whole.offset)}) {
    if (!is_false(part)) pointer = b_.CreateGEP(memory_type(scalar), pointer, value(part));
  }
  return pointer;
}

llvm::Value* Emitter::load(const Expr& e) {
  Value* cell = address(e->name, e.scalar(), e[0]);
  llvm::Type* type = memory_type(e.scalar(), e.lanes());
  const llvm::Align alignment(bytes_of(e.scalar()));
  if (!is_true(e[1]) && e[1].lanes() == 1) {
    auto* zeros = llvm::ArrayType::get(b_.getInt64Ty(), kSpareBytes / 8);
    llvm::GlobalVariable* spare = shared_.module.getGlobalVariable("spare", true);
    if (spare == nullptr)
      spare = new llvm::GlobalVariable(shared_.module, zeros, true, llvm::GlobalValue::PrivateLinkage,
                                       llvm::Constant::getNullValue(zeros), "spare");
    cell = b_.CreateSelect(value(e[1]), cell, spare);
  }
  llvm::Instruction* read =
      e[1].lanes() > 1 ? b_.CreateMaskedLoad(type, cell, alignment, load_mask(e), llvm::Constant::getNullValue(type))
                       : static_cast<llvm::Instruction*>(b_.CreateAlignedLoad(type, cell, alignment));
  tag(read, e->name);
  return from_memory(read, e.scalar());
}

// For AVX2, LLVM 22 drops the mask from one register of a long load if it finds late that this part of the mask is all
// zeros. Behind a fence, it cannot find that.
llvm::Value* Emitter::load_mask(const Expr& e) {
  const int bytes = bytes_of(e.scalar());
  if (shared_.target.masked_bytes != 4 || bytes < 4) return value(e[1]);
  llvm::Type* words = type_of(bytes == 4 ? Scalar::I32 : Scalar::I64, e.lanes());
  llvm::Type* floats = type_of(bytes == 4 ? Scalar::F32 : Scalar::F64, e.lanes());
  Value* fenced = b_.CreateArithmeticFence(b_.CreateBitCast(b_.CreateSExt(value(e[1]), words), floats), floats);
  return b_.CreateIsNeg(b_.CreateBitCast(fenced, words));
}

llvm::Value* Emitter::gather(const Expr& e) {
  Value* base = address(e->name, e.scalar(), e[0]);
  Value* offsets = value(e[1]);
  if (Value* cells = look_up(e, base, offsets)) return cells;
  Value* mask = value(broadcast(e[2], e.lanes()));
  if (Value* narrow = from_words(e, base, offsets, mask)) return narrow;
  return from_window(e, base, offsets, [&] { return gather_apart(e, base, offsets, mask); });
}

// Where LLVM makes a branch for each lane, each carries the whole vector along, which takes it quadratic time.
std::vector<llvm::SmallVector<int, 16>> Emitter::masked_parts(int lanes) {
  const int width = lanes > 64 ? 16 : lanes;
  std::vector<llvm::SmallVector<int, 16>> parts;
  for (int first = 0; first < lanes; first += width)
    parts.push_back(llvm::createSequentialMask(first, std::min(width, lanes - first), 0));
  return parts;
}

llvm::Value* Emitter::gather_apart(const Expr& e, Value* base, Value* offsets, Value* mask) {
  llvm::Type* element = memory_type(e.scalar());
  Value* result = llvm::Constant::getNullValue(memory_type(e.scalar(), e.lanes()));
  const llvm::Align alignment(bytes_of(e.scalar()));
  if (!is_true(e[2]) || (shared_.target.vector_bytes >= kGatheringVectorBytes && bytes_of(e.scalar()) >= 4)) {
    std::vector<Value*> parts;
    for (const auto& part : masked_parts(e.lanes())) {
      const auto of = [&](Value* whole) { return b_.CreateShuffleVector(whole, part); };
      Value* zeros = of(result);
      llvm::Instruction* read =
          b_.CreateMaskedGather(zeros->getType(), b_.CreateGEP(element, base, of(offsets)), alignment, of(mask), zeros);
      tag(read, e->name);
      parts.push_back(read);
    }
    return from_memory(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(b_, parts), e.scalar());
  }
  for (int lane = 0; lane < e.lanes(); ++lane) {
    llvm::Instruction* read =
        b_.CreateAlignedLoad(element, b_.CreateGEP(element, base, b_.CreateExtractElement(offsets, lane)), alignment);
    tag(read, e->name);
    result = b_.CreateInsertElement(result, read, lane);
  }
  return from_memory(result, e.scalar());
}

llvm::Value* Emitter::shuffle(const Expr& e) {
  std::vector<std::pair<Value*, int>> lanes;
  std::vector<Value*> sources;
  for (const Expr& arg : e->args) {
    sources.push_back(value(arg));
    for (int lane = 0; lane < arg.lanes(); ++lane) lanes.emplace_back(sources.back(), lane);
  }
  const bool is_uneven =
      std::ranges::any_of(e->args, [&](const Expr& arg) { return arg.lanes() == 1 || arg.lanes() != e[0].lanes(); });
  if (is_uneven || e.lanes() == 1) {
    Value* result = llvm::PoisonValue::get(type_of(e.scalar(), e.lanes()));
    for (int lane = 0; lane < e.lanes(); ++lane) {
      const auto [source, from] = lanes[e->numbers[lane]];
      Value* element = lanes_in(source) == 1 ? source : b_.CreateExtractElement(source, from);
      result = e.lanes() == 1 ? element : b_.CreateInsertElement(result, element, lane);
    }
    return result;
  }
  // Pairs are laid end to end until at most two vectors are left.
  while (sources.size() > 2) {
    if (sources.size() % 2 != 0) sources.push_back(llvm::PoisonValue::get(sources[0]->getType()));
    std::vector<int> both(2 * static_cast<size_t>(lanes_in(sources[0])));
    std::iota(both.begin(), both.end(), 0);
    for (size_t i = 0; i < sources.size() / 2; ++i)
      sources[i] = b_.CreateShuffleVector(sources[2 * i], sources[(2 * i) + 1], both);
    sources.resize(sources.size() / 2);
  }
  const std::vector<int> picks(e->numbers.begin(), e->numbers.end());
  return sources.size() == 1 ? b_.CreateShuffleVector(sources[0], picks)
                             : b_.CreateShuffleVector(sources[0], sources[1], picks);
}

llvm::Value* Emitter::field(const Expr& e) {
  if (static_cast<ArrayField>(e->value) == ArrayField::Address && names_.contains(e->name))
    return names_.at(e->name).value;
  Value* array = descriptors_.at(e->name);
  const auto read = [&](llvm::Type* type, size_t offset) {
    return b_.CreateLoad(type, b_.CreateConstGEP1_64(b_.getInt8Ty(), array, offset));
  };
  const auto shape = [&] { return read(b_.getPtrTy(), offsetof(plait_array, shape)); };
  const auto strides = [&] { return read(b_.getPtrTy(), offsetof(plait_array, strides)); };
  const auto element = [&](Value* list) {
    return b_.CreateLoad(b_.getInt64Ty(), b_.CreateConstGEP1_64(b_.getInt64Ty(), list, e->numbers[0]));
  };
  switch (static_cast<ArrayField>(e->value)) {
    case ArrayField::Present: return b_.CreateIsNotNull(array);
    case ArrayField::Address: {
      Value* data = read(b_.getPtrTy(), offsetof(plait_array, data));
      return b_.CreateGEP(b_.getInt8Ty(), data, read(b_.getInt64Ty(), offsetof(plait_array, byte_offset)));
    }
    case ArrayField::Device: return read(b_.getInt32Ty(), offsetof(plait_array, device_type));
    case ArrayField::Rank: return read(b_.getInt32Ty(), offsetof(plait_array, rank));
    case ArrayField::Type: return read(b_.getInt32Ty(), offsetof(plait_array, type_code));
    case ArrayField::HasShape: return b_.CreateIsNotNull(shape());
    case ArrayField::HasStrides: return b_.CreateIsNotNull(strides());
    case ArrayField::Extent: return element(shape());
    case ArrayField::Stride: {
      Value* given = strides();
      Value* fallback = shape();
      return element(b_.CreateSelect(b_.CreateIsNull(given), fallback, given));
    }
  }
  internal_error("an unknown field of an array");
}

}  // namespace plait
