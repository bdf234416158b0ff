// Gathers that the processor would do slowly: from a small table, from a narrow window, and of bytes.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/TargetParser/Triple.h>

#include "backend/llvm/emitter.h"
#include "ir/index.h"
#include "lower/coalesce.h"

namespace plait {
namespace {

constexpr int64_t kWord = 4;
constexpr int64_t kPage = 4096;

bool has_byte_permutes(const Target& target) { return target.features.contains("avx512vbmi"); }

// One shuffle: a register of `lanes` cells, each chosen from a `part` of the table.
struct Permute {
  llvm::Intrinsic::ID instruction;
  int lanes;
  int part;
};

Permute permute_for(const Target& target, int64_t cell_bytes, int lanes) {
  namespace intrinsic = llvm::Intrinsic;
  const bool is_wide = target.vector_bytes >= 64 && lanes * cell_bytes % 64 == 0;
  if (cell_bytes == 4)
    return is_wide ? Permute{intrinsic::x86_avx512_permvar_si_512, 16, 16} : Permute{intrinsic::x86_avx2_permd, 8, 8};
  if (has_byte_permutes(target)) return {intrinsic::x86_avx512_permvar_qi_512, 64, 64};
  // These stay within each 16 bytes of a register.
  return is_wide ? Permute{intrinsic::x86_avx512_pshuf_b_512, 64, 16} : Permute{intrinsic::x86_avx2_pshuf_b, 32, 16};
}

// Each lane of `choice` picks an element of `parts`, laid end to end.
llvm::Value* permuted(llvm::IRBuilder<>& b, const Permute& permute, const std::vector<llvm::Value*>& parts,
                      llvm::Value* choice) {
  std::vector<llvm::Value*> candidates;
  // AVX-512 picks words from two registers in the time that it takes for one.
  const size_t at_once = permute.instruction == llvm::Intrinsic::x86_avx512_permvar_si_512 ? 2 : 1;
  for (size_t i = 0; i < parts.size(); i += at_once) {
    candidates.push_back(
        at_once == 2 && i + 1 < parts.size()
            ? b.CreateIntrinsic(choice->getType(), llvm::Intrinsic::x86_avx512_vpermi2var_d_512,
                                {parts[i], choice, parts[i + 1]})
            : b.CreateIntrinsic(
                  choice->getType(), permute.instruction,
                  {parts[i], permute.part < permute.lanes ? b.CreateAnd(choice, permute.part - 1) : choice}));
  }
  // Each further bit of the offset halves the candidates.
  for (uint64_t bit = permute.part * at_once; candidates.size() > 1; bit *= 2) {
    llvm::Value* is_set = b.CreateIsNotNull(b.CreateAnd(choice, bit));
    for (size_t i = 0; i < candidates.size(); i += 2)
      candidates[i / 2] =
          i + 1 < candidates.size() ? b.CreateSelect(is_set, candidates[i + 1], candidates[i]) : candidates[i];
    candidates.resize((candidates.size() + 1) / 2);
  }
  return candidates[0];
}

}  // namespace

// The word at each of 16 byte offsets, in the bytes from `start` to its offset `last`, which is below 128.
llvm::Value* Emitter::words_in_window(const Expr& gather, Value* start, Value* last, Value* offsets) {
  constexpr int kBytes = 64;
  llvm::Type* bytes = type_of(Scalar::U8, kBytes);
  std::vector<Value*> halves;
  for (const int from : {0, kBytes}) {
    Value* places = b_.CreateAdd(b_.CreateStepVector(bytes), llvm::ConstantInt::get(bytes, from));
    llvm::Instruction* read = b_.CreateMaskedLoad(
        bytes, b_.CreateConstGEP1_64(b_.getInt8Ty(), start, from), llvm::Align(1),
        b_.CreateICmpULE(places, b_.CreateVectorSplat(kBytes, last)), llvm::Constant::getNullValue(bytes));
    tag(read, gather->name);
    halves.push_back(read);
  }
  llvm::Type* words = offsets->getType();
  Value* picks = b_.CreateAdd(b_.CreateMul(offsets, llvm::ConstantInt::get(words, 0x01010101)),
                              llvm::ConstantInt::get(words, 0x03020100));
  return b_.CreateBitCast(b_.CreateIntrinsic(bytes, llvm::Intrinsic::x86_avx512_vpermi2var_qi_512,
                                             {halves[0], b_.CreateBitCast(picks, bytes), halves[1]}),
                          words);
}

// If all lanes turn out to lie between the first and the last, and those within two vectors, they are picked from
// these. Otherwise `far` reads them. For bytes, each lane gets a word that starts with `used` of them.
llvm::Value* Emitter::from_window(const Expr& gather, Value* base, Value* offsets, const std::function<Value*()>& far,
                                  int64_t used) {
  const bool is_of_bytes = bytes_of(gather.scalar()) == 1 && used > 0;
  const bool has_avx2 = llvm::Triple(shared_.module.getTargetTriple()).isX86() && shared_.target.vector_bytes >= 32;
  const Permute permute = permute_for(shared_.target, 4, gather.lanes());
  if (!has_avx2 || gather->value != static_cast<int64_t>(Spread::Smooth) || !is_true(gather[2]) ||
      (is_of_bytes ? permute.lanes != 16 : bytes_of(gather.scalar()) != 4) || gather.lanes() % permute.lanes != 0)
    return far();
  struct Window {
    Value* first;
    Value* last;
    Value* choice;
  };
  std::vector<Window> windows;
  Value* is_near = b_.getTrue();
  llvm::Type* words = type_of(Scalar::U32, permute.lanes);
  for (int lane = 0; lane < gather.lanes(); lane += permute.lanes) {
    Value* own = b_.CreateShuffleVector(offsets, llvm::createSequentialMask(lane, permute.lanes, 0));
    Value* first = b_.CreateExtractElement(own, uint64_t{0});
    Value* last = b_.CreateSub(b_.CreateExtractElement(own, permute.lanes - 1), first);
    Value* choice = b_.CreateSub(own, b_.CreateVectorSplat(permute.lanes, first));
    Value* is_between = b_.CreateAndReduce(b_.CreateICmpULE(choice, b_.CreateVectorSplat(permute.lanes, last)));
    is_near =
        b_.CreateAnd({is_near, is_between,
                      b_.CreateICmpULT(last, llvm::ConstantInt::get(last->getType(),
                                                                    is_of_bytes ? 129 - used : 2 * permute.lanes))});
    windows.push_back({first, last, b_.CreateTrunc(choice, words)});
  }
  llvm::BasicBlock* near = block("near");
  llvm::BasicBlock* apart = block("apart");
  llvm::BasicBlock* after = block("after");
  b_.CreateCondBr(is_near, near, apart);

  b_.SetInsertPoint(near);
  std::vector<Value*> results;
  for (const Window& window : windows) {
    if (is_of_bytes) {
      results.push_back(words_in_window(gather, b_.CreateGEP(b_.getInt8Ty(), base, window.first),
                                        b_.CreateAdd(b_.CreateTrunc(window.last, b_.getInt8Ty()), b_.getInt8(used - 1)),
                                        window.choice));
      continue;
    }
    Value* count = b_.CreateZExt(window.last, b_.getInt64Ty());
    Value* exists = b_.CreateSub(b_.CreateShl(b_.getInt64(2), count), b_.getInt64(1));
    std::vector<Value*> parts;
    for (const int from : {0, permute.lanes}) {
      Value* mask = b_.CreateBitCast(b_.CreateTrunc(b_.CreateLShr(exists, from), b_.getIntNTy(permute.lanes)),
                                     type_of(Scalar::Bool, permute.lanes));
      Value* cell = b_.CreateConstGEP1_64(b_.getInt32Ty(), b_.CreateGEP(b_.getInt32Ty(), base, window.first), from);
      llvm::Instruction* read =
          b_.CreateMaskedLoad(words, cell, llvm::Align(4), mask, llvm::Constant::getNullValue(words));
      tag(read, gather->name);
      parts.push_back(read);
    }
    results.push_back(permuted(b_, permute, parts, window.choice));
  }
  Value* picked = b_.CreateBitCast(results.size() == 1 ? results[0] : llvm::concatenateVectors(b_, results),
                                   type_of(is_of_bytes ? Scalar::U32 : gather.scalar(), gather.lanes()));
  b_.CreateBr(after);

  b_.SetInsertPoint(apart);
  Value* gathered = far();
  apart = b_.GetInsertBlock();
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
  llvm::PHINode* result = b_.CreatePHI(picked->getType(), 2);
  result->addIncoming(picked, near);
  result->addIncoming(gathered, apart);
  return result;
}

// The last bytes of each word are `unused`. They may lie beside the array, but never in a page that has none of it.
llvm::Value* Emitter::gather_words(const Expr& gather, Scalar word, Value* base, Value* offsets, Value* mask,
                                   int64_t unused) {
  const int64_t bytes = bytes_of(gather.scalar());
  llvm::Type* places = type_of(Scalar::U32, gather.lanes());
  llvm::Type* words = type_of(word, gather.lanes());
  Value* scaled = b_.CreateMul(b_.CreateTrunc(offsets, places), llvm::ConstantInt::get(places, bytes));
  Value* low = b_.CreateAdd(scaled, b_.CreateVectorSplat(gather.lanes(), b_.CreatePtrToInt(base, b_.getInt32Ty())));
  Value* is_at_end =
      b_.CreateICmpUGT(b_.CreateAnd(low, kPage - 1), llvm::ConstantInt::get(places, kPage - bytes_of(word)));
  const auto back = [&](llvm::Type* type, int64_t amount) {
    return b_.CreateSelect(is_at_end, llvm::ConstantInt::get(type, amount), llvm::Constant::getNullValue(type));
  };
  Value* cells =
      b_.CreateGEP(memory_type(gather.scalar()), base, b_.CreateSub(offsets, back(offsets->getType(), unused / bytes)));
  llvm::Instruction* read =
      b_.CreateMaskedGather(words, cells, llvm::Align(1), mask, llvm::Constant::getNullValue(words));
  tag(read, gather->name);
  return b_.CreateLShr(read, back(words, 8 * unused));
}

// The gathers of the present statements that differ from `gather` by a constant, by their distances in bytes. All of
// their masks can be worked out now.
std::map<int64_t, Expr> Emitter::neighbours_of(const Expr& gather) const {
  // A store among these statements may change what the next one reads.
  const auto moves = [&](const Expr& part) {
    return std::ranges::any_of(straight_, [&](const Stmt& stmt) {
      const auto* store = stmt.as<Store>();
      return store != nullptr &&
             (store->buffer == gather->name || reads(part, store->buffer) || contains(part, Op::Gather));
    });
  };
  const auto is_known = [&](const Expr& mask) {
    // A mask that gathers may need this very gather.
    return !contains(mask, Op::Gather) && !moves(mask) && std::ranges::none_of(straight_, [&](const Stmt& stmt) {
      return stmt.as<Let>() != nullptr && mentions(mask, stmt.as<Let>()->var);
    });
  };
  if (straight_.empty() || std::ranges::any_of(gather->args, moves)) return {};
  std::map<int64_t, Expr> masks = {{0, gather[2]}};
  const auto note = [&](const Expr& e) {
    const bool is_alike = e.is(Op::Gather) && e->name == gather->name && e[1] == gather[1];
    const auto apart = is_alike ? constant_difference(e[0], gather[0]) : std::nullopt;
    if (apart && (e[2] == gather[2] || is_known(e[2]))) masks.try_emplace(*apart * bytes_of(gather.scalar()), e[2]);
    return contains(e, Op::Gather);
  };
  for (const Stmt& stmt : straight_) for_each_expr(stmt, [&](const Expr& e) { visit(e, note); });
  return masks;
}

// A gather takes about as long for each lane, however wide, and no instruction gathers bytes. So whole words are
// gathered, each of which serves a pixel's channels or its neighbour too.
llvm::Value* Emitter::from_words(const Expr& gather, Value* base, Value* offsets, Value* mask) {
  const int64_t bytes = bytes_of(gather.scalar());
  const bool is_smooth = gather->value == static_cast<int64_t>(Spread::Smooth) && is_true(gather[2]);
  const int64_t widest = is_smooth || shared_.target.vector_bytes < kGatheringVectorBytes ? kWord : 2 * kWord;
  if (bytes >= widest || gather.scalar() == Scalar::Bool || gather.lanes() < 8 || shared_.target.vector_bytes < 32 ||
      shared_.target.family != Family::Cpu)
    return nullptr;
  std::map<int64_t, Expr> masks = neighbours_of(gather);
  const bool is_steady = !masks.empty();
  masks[0] = gather[2];
  int64_t first = masks.begin()->first;
  while (first + widest <= 0) first = masks.lower_bound(first + widest)->first;
  std::erase_if(masks, [&](const auto& entry) { return entry.first < first || entry.first >= first + widest; });
  const int64_t used = masks.rbegin()->first + bytes - first;
  if (bytes == kWord && used == kWord) return nullptr;
  Node key = *gather;
  key.scalar = used > kWord ? Scalar::U64 : Scalar::U32;
  key.args[0] = gather[0] + (first / bytes);
  key.args[2] = masks.begin()->second;
  for (const auto& [place, own] : masks) key.args[2] = own == key.args[2] ? own : both(key.args[2], own);
  const int64_t unused = bytes_of(key.scalar) - used;
  key.numbers = {unused};
  const Expr word = seal(key);
  Value* common = value(broadcast(word[2], gather.lanes()));
  if (!is_steady || !words_.contains(word)) {
    Value* start = address(gather->name, gather.scalar(), word[0]);
    const auto far = [&] { return gather_words(gather, word.scalar(), start, offsets, common, unused); };
    const bool has_window = bytes == 1 && used <= kWord && is_true(word[2]) && has_byte_permutes(shared_.target);
    words_[word] = has_window ? from_window(gather, start, offsets, far, used) : far();
  }
  const auto element_of = [&](Value* words) {
    Value* bits = b_.CreateTrunc(words, words->getType()->getWithNewBitWidth(8 * bytes));
    return from_memory(b_.CreateBitCast(bits, memory_type(gather.scalar(), gather.lanes())), gather.scalar());
  };
  Value* shared = element_of(b_.CreateLShr(words_.at(word), -8 * first));
  if (std::ranges::all_of(masks, [&](const auto& entry) { return entry.second == gather[2]; })) return shared;

  // At a border, some lanes need this element and not its neighbour.
  Value* missing = b_.CreateAnd(mask, b_.CreateNot(common));
  llvm::BasicBlock* before = b_.GetInsertBlock();
  llvm::BasicBlock* border = block("border");
  llvm::BasicBlock* after = block("after");
  b_.CreateCondBr(b_.CreateOrReduce(missing), border, after,
                  llvm::MDBuilder(b_.getContext()).createUnlikelyBranchWeights());
  b_.SetInsertPoint(border);
  Value* alone = element_of(gather_words(gather, Scalar::U32, base, offsets, mask, kWord - bytes));
  b_.CreateBr(after);
  b_.SetInsertPoint(after);
  llvm::PHINode* result = b_.CreatePHI(shared->getType(), 2);
  result->addIncoming(shared, before);
  result->addIncoming(alone, border);
  return result;
}

// Gives nothing where separate loads are better.
llvm::Value* Emitter::look_up(const Expr& gather, Value* table, Value* offsets) {
  const int64_t cell_bytes = bytes_of(gather.scalar());
  const bool has_avx2 = llvm::Triple(shared_.module.getTargetTriple()).isX86() && shared_.target.vector_bytes >= 32;
  if (!has_avx2 || gather->numbers.empty() || (cell_bytes != 1 && cell_bytes != 4)) return nullptr;
  const auto [instruction, lanes, part] = permute_for(shared_.target, cell_bytes, gather.lanes());
  const int64_t cells = gather->numbers[0];
  // Each part of the table costs about as much as loading two lanes.
  if (cells > int64_t{part} * (std::min(lanes, gather.lanes()) / 2)) return nullptr;
  // An offset must fit in a lane.
  if (cell_bytes == 1 && cells > 256) return nullptr;

  const Scalar word = cell_bytes == 1 ? Scalar::U8 : Scalar::U32;
  std::vector<Value*> parts;
  for (int64_t first = 0; first < cells; first += part) {
    std::vector<llvm::Constant*> exists(part);
    for (int i = 0; i < part; ++i) exists[i] = b_.getInt1(first + i < cells);
    llvm::Instruction* read = b_.CreateMaskedLoad(
        type_of(word, part), b_.CreateConstGEP1_64(type_of(word), table, first), llvm::Align(cell_bytes),
        llvm::ConstantVector::get(exists), llvm::Constant::getNullValue(type_of(word, part)));
    tag(read, gather->name);
    std::vector<int> repeated(lanes);
    for (int i = 0; i < lanes; ++i) repeated[i] = i % part;
    parts.push_back(b_.CreateShuffleVector(read, repeated));
  }
  std::vector<Value*> results;
  Value* narrow = b_.CreateTrunc(offsets, type_of(word, gather.lanes()));
  for (int first = 0; first < gather.lanes(); first += lanes) {
    // Spare lanes pick element 0. If they repeat the last lane, LLVM 22 may never finish with the shuffle.
    std::vector<int> picks(lanes);
    for (int i = 0; i < lanes; ++i) picks[i] = std::min(first + i, gather.lanes());
    Value* choice = b_.CreateShuffleVector(narrow, llvm::Constant::getNullValue(narrow->getType()), picks);
    results.push_back(permuted(b_, {instruction, lanes, part}, parts, choice));
  }
  Value* all = b_.CreateShuffleVector(results.size() == 1 ? results[0] : llvm::concatenateVectors(b_, results),
                                      llvm::createSequentialMask(0, gather.lanes(), 0));
  return from_memory(b_.CreateBitCast(all, memory_type(gather.scalar(), gather.lanes())), gather.scalar());
}

}  // namespace plait
