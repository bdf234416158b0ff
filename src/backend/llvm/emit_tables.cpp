// A gather from a small table, as shuffles of the table's vectors.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/TargetParser/Triple.h>

#include "backend/llvm/emitter.h"

namespace plait {
namespace {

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
#if defined(__x86_64__)
  if (is_wide && target.cpu == "host" && __builtin_cpu_supports("avx512vbmi"))
    return {intrinsic::x86_avx512_permvar_qi_512, 64, 64};
#endif
  // These stay within each 16 bytes of a register.
  return is_wide ? Permute{intrinsic::x86_avx512_pshuf_b_512, 64, 16} : Permute{intrinsic::x86_avx2_pshuf_b, 32, 16};
}

}  // namespace

// Gives nothing where separate loads are better.
llvm::Value* Emitter::look_up(const Expr& gather, Value* table, Value* offsets) {
  const int64_t cell_bytes = bytes_of(gather.scalar());
  const bool has_avx2 = llvm::Triple(shared_.module.getTargetTriple()).isX86() && shared_.target.vector_bytes >= 32;
  if (!has_avx2 || gather->numbers.empty() || (cell_bytes != 1 && cell_bytes != 4)) return nullptr;
  const auto [instruction, lanes, part] = permute_for(shared_.target, cell_bytes, gather.lanes());
  const int64_t cells = gather->numbers[0];
  // Each part of the table costs about as much as loading two lanes.
  if (gather.lanes() % lanes != 0 || cells > int64_t{part} * lanes / 2) return nullptr;
  // An offset must fit in a lane.
  if (cell_bytes == 1 && cells > 256) return nullptr;

  const Scalar word = cell_bytes == 1 ? Scalar::U8 : Scalar::U32;
  llvm::Type* vector = type_of(word, lanes);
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
  for (int first = 0; first < gather.lanes(); first += lanes) {
    Value* choice =
        b_.CreateTrunc(b_.CreateShuffleVector(offsets, llvm::createSequentialMask(first, lanes, 0)), vector);
    std::vector<Value*> candidates;
    for (Value* cells_of_part : parts) {
      candidates.push_back(b_.CreateIntrinsic(vector, instruction,
                                              {cells_of_part, part < lanes ? b_.CreateAnd(choice, part - 1) : choice}));
    }
    // Each further bit of the offset halves the candidates.
    for (uint64_t bit = part; candidates.size() > 1; bit *= 2) {
      Value* is_set = b_.CreateIsNotNull(b_.CreateAnd(choice, bit));
      for (size_t i = 0; i < candidates.size(); i += 2)
        candidates[i / 2] =
            i + 1 < candidates.size() ? b_.CreateSelect(is_set, candidates[i + 1], candidates[i]) : candidates[i];
      candidates.resize((candidates.size() + 1) / 2);
    }
    results.push_back(candidates[0]);
  }
  Value* all = results.size() == 1 ? results[0] : llvm::concatenateVectors(b_, results);
  return from_memory(b_.CreateBitCast(all, memory_type(gather.scalar(), gather.lanes())), gather.scalar());
}

}  // namespace plait
