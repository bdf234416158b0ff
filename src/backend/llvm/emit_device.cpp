// A GPU's kernels to LLVM IR. Arithmetic and control flow are as on a CPU; memory and the joint steps are not.
#include <llvm/IR/IntrinsicsAMDGPU.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/IR/MDBuilder.h>

#include <algorithm>

#include "backend/llvm/compile_module.h"
#include "backend/llvm/device_code.h"
#include "backend/llvm/emitter.h"
#include "ir/index.h"
#include "lower/gpu/passes.h"
#include "runtime/device.h"

namespace plait {
namespace {

namespace intrinsic = llvm::Intrinsic;
using Step = DeviceStep::Kind;

// The same on both kinds of device.
constexpr unsigned kGlobalSpace = 1;
constexpr unsigned kSharedSpace = 3;
constexpr uint64_t kWidestAccess = 16;

// CUDA's atomic f32 addition flushes subnormals. Beside an addend this large, one is lost in the rounding anyway, and
// no sum is one.
constexpr double kSmallestSafeAddend = 0x1p-101;

// What an update adds to `cell`, or takes the minimum or maximum with, if that is all that it does. An atomic sum may
// be regrouped, so a product may be rounded before it is added.
Expr term_of(const Expr& update, const Expr& cell) {
  Expr term;
  if ((update.is(Op::Add) || update.is(Op::Min) || update.is(Op::Max)) && update->args.size() == 2)
    term = update[0] == cell ? update[1] : update[1] == cell ? update[0] : Expr();
  if (update.is(Op::Sub) && update[0] == cell) term = -update[1];
  if (update.is(Op::Fma) && update[2] == cell) term = update[0] * update[1];
  return term && !reads(term, cell->name) ? term : Expr();
}

class DeviceEmitter final : public Emitter {
 public:
  DeviceEmitter(Shared& shared, llvm::Function* function, const GpuKernel& kernel)
      : Emitter(shared, function), kernel_(kernel), is_cuda_(shared.target.gpu.driver == Gpu::Driver::Cuda) {}

  void run() {
    describe();
    for (size_t axis = 0; axis < kAxes; ++axis) names_[axis_variable(axis)->name] = {place_along(axis)};
    for (size_t i = 0; i < kernel_.parameters.size(); ++i) add_parameter(kernel_.parameters[i], function_->getArg(i));
    for (const GpuKernel::SharedBuffer& tile : kernel_.shared)
      names_[tile.name] = {b_.CreateGEP(b_.getInt8Ty(), shared_memory(), narrow(tile.offset))};
    for (const auto& [name, buffer] : shared_.nest.buffers) {
      if (buffer.kind == BufferKind::Table) names_[name] = {table(buffer, kGlobalSpace)};
    }
    Emitter::emit(kernel_.body);
    finish([this](Value* /*status*/) { b_.CreateRetVoid(); });
  }

 private:
  void describe() {
    function_->setCallingConv(is_cuda_ ? llvm::CallingConv::PTX_Kernel : llvm::CallingConv::AMDGPU_KERNEL);
    function_->setDoesNotThrow();
    function_->setConvergent();
    const int64_t threads = kernel_.threads().value_or(shared_.target.gpu.most_threads);
    function_->addFnAttr(is_cuda_ ? "nvvm.maxntid" : "amdgpu-flat-work-group-size",
                         (is_cuda_ ? "" : "1,") + std::to_string(threads));
#if LLVM_VERSION_MAJOR < 21
    if (is_cuda_) {
      llvm::LLVMContext& context = function_->getContext();
      shared_.module.getOrInsertNamedMetadata("nvvm.annotations")
          ->addOperand(llvm::MDNode::get(
              context, {llvm::ValueAsMetadata::get(function_), llvm::MDString::get(context, "maxntidx"),
                        llvm::ValueAsMetadata::get(b_.getInt32(threads))}));
    }
#endif
    if (is_cuda_) return;
    for (const char* unused : {"implicitarg-ptr", "dispatch-ptr", "queue-ptr", "dispatch-id", "hostcall-ptr",
                               "heap-ptr", "multigrid-sync-arg", "default-queue", "completion-action", "lds-kernel-id"})
      function_->addFnAttr(std::string("amdgpu-no-") + unused);
  }

  Value* call(intrinsic::ID which, llvm::ArrayRef<Value*> arguments, llvm::Type* result = nullptr) {
    return b_.CreateIntrinsic(result != nullptr ? result : b_.getVoidTy(), which, arguments);
  }

  Value* place_along(size_t axis) {
    static constexpr std::array<intrinsic::ID, kAxes> kOnCuda = {
        intrinsic::nvvm_read_ptx_sreg_ctaid_x, intrinsic::nvvm_read_ptx_sreg_ctaid_y,
        intrinsic::nvvm_read_ptx_sreg_ctaid_z, intrinsic::nvvm_read_ptx_sreg_tid_x,
        intrinsic::nvvm_read_ptx_sreg_tid_y,   intrinsic::nvvm_read_ptx_sreg_tid_z};
    static constexpr std::array<intrinsic::ID, kAxes> kOnAmd = {
        intrinsic::amdgcn_workgroup_id_x, intrinsic::amdgcn_workgroup_id_y, intrinsic::amdgcn_workgroup_id_z,
        intrinsic::amdgcn_workitem_id_x,  intrinsic::amdgcn_workitem_id_y,  intrinsic::amdgcn_workitem_id_z};
    const int64_t count = kernel_.extents.at(axis).integer().value_or(shared_.target.gpu.most_along.at(axis));
    if (count == 1) return b_.getInt64(0);
    auto* id = llvm::cast<llvm::CallInst>(call((is_cuda_ ? kOnCuda : kOnAmd).at(axis), {}, b_.getInt32Ty()));
    id->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, 0), llvm::APInt(32, count)));
    return b_.CreateZExt(id, b_.getInt64Ty());
  }

  void add_parameter(const GpuKernel::Parameter& parameter, llvm::Argument* argument) {
    if (parameter.is_buffer) {
      // With noalias, LLVM may take a buffer that other threads write to stay the same across a barrier.
      if (!parameter.is_written) argument->addAttr(llvm::Attribute::NoAlias);
      if (!parameter.is_written) argument->addAttr(llvm::Attribute::ReadOnly);
      names_[parameter.name] = {argument};
      return;
    }
    llvm::Type* type = type_of(parameter.scalar);
    names_[parameter.name] = {
        b_.CreateBitCast(b_.CreateTrunc(argument, b_.getIntNTy(type->getScalarSizeInBits())), type)};
  }

  Value* shared_memory() {
    constexpr const char* kName = "plait_shared";
    if (llvm::GlobalVariable* known = shared_.module.getGlobalVariable(kName)) return known;
    auto* memory = new llvm::GlobalVariable(shared_.module, llvm::ArrayType::get(b_.getInt8Ty(), 0), false,
                                            llvm::GlobalValue::ExternalLinkage, nullptr, kName, nullptr,
                                            llvm::GlobalValue::NotThreadLocal, kSharedSpace);
    memory->setAlignment(llvm::Align(kSharedAlignment));
    return memory;
  }

  // The low 32 bits of an index, which is all that shared and private memory need.
  Value* narrow(const Expr& e) {
    if (!e.is(Op::Sum)) return b_.CreateTrunc(value(e), b_.getInt32Ty());
    std::vector<std::pair<size_t, size_t>> order;
    for (size_t i = 0; i < e->args.size(); ++i) order.emplace_back(depth_of(e[i]), i);
    std::ranges::sort(order);
    Value* total = b_.getInt32(e->value);
    for (const auto& [depth, i] : order)
      total = b_.CreateAdd(total, b_.CreateMul(narrow(e[i]), b_.getInt32(e->numbers[i])));
    return total;
  }

  Value* address(const std::string& buffer, Scalar scalar, const Expr& index) override {
    Value* base = names_.at(buffer).value;
    if (base->getType()->getPointerAddressSpace() == kGlobalSpace) return Emitter::address(buffer, scalar, index);
    const int64_t offset = Linear(index).offset;
    Value* start = b_.CreateGEP(memory_type(scalar), base, narrow(index - offset));
    return b_.CreateGEP(memory_type(scalar), start, b_.getInt32(offset));
  }
  Value* address(const Expr& cell) { return address(cell->name, cell.scalar(), cell[0]); }

  // Every buffer has a first cell, which stands in where the predicate is false.
  Value* load(const Expr& e) override {
    if (is_true(e[1])) {
      Value* cell = Emitter::load(e);
      // LLVM joins neighbouring reads of shared memory if it knows that the first is aligned.
      auto* read = llvm::dyn_cast<llvm::LoadInst>(cell);
      uint64_t bytes = read != nullptr && read->getPointerAddressSpace() == kSharedSpace ? kWidestAccess : 0;
      while (bytes > 0 && !is_multiple(e[0], static_cast<int64_t>(bytes) / bytes_of(e.scalar()))) bytes /= 2;
      if (bytes > 0) read->setAlignment(llvm::Align(bytes));
      return cell;
    }
    const bool is_own = llvm::isa<llvm::AllocaInst>(names_.at(e->name).value) && e[0].is(Op::Const);
    return value(plait::load(e->name, e.scalar(), {is_own ? e[0] : select(e[1], e[0], 0)}));
  }

  void put(const Expr& cell, Value* result) {
    tag(b_.CreateAlignedStore(to_memory(result, cell.scalar()), address(cell), llvm::Align(bytes_of(cell.scalar()))),
        cell->name);
  }

  void emit(const Store& store) override {
    const Expr target = plait::load(store.buffer, store.value.scalar(), store.indices);
    if (!store.atomic) return put(target, value(store.value));
    const auto scope = b_.getContext().getOrInsertSyncScopeID(is_cuda_ ? "device" : "agent");
    const Expr term = term_of(store.value, target);
    const auto operation = term ? atomic_operation(store.value) : std::nullopt;
    if (!operation) return atomic_store(store, scope);
    Value* cell = address(target);
    Value* operand = value(term);
    const auto update = [&] {
      b_.CreateAtomicRMW(*operation, cell, operand, {}, llvm::AtomicOrdering::Monotonic, scope);
    };
    if (target.scalar() != Scalar::F32) return update();
    llvm::BasicBlock* large = block("large");
    llvm::BasicBlock* tiny = block("tiny");
    llvm::BasicBlock* after = block("after");
    b_.CreateCondBr(b_.CreateFCmpOLT(b_.CreateUnaryIntrinsic(intrinsic::fabs, operand),
                                     llvm::ConstantFP::get(b_.getFloatTy(), kSmallestSafeAddend)),
                    tiny, large);
    b_.SetInsertPoint(large);
    update();
    b_.CreateBr(after);
    b_.SetInsertPoint(tiny);
    const size_t outside = pure_order_.size();
    atomic_store(store, scope);
    forget_since(outside);
    b_.CreateBr(after);
    b_.SetInsertPoint(after);
  }

  // The instruction that makes this update by itself, if the device has one.
  [[nodiscard]] std::optional<llvm::AtomicRMWInst::BinOp> atomic_operation(const Expr& update) const {
    using Atomic = llvm::AtomicRMWInst;
    const Scalar scalar = update.scalar();
    if (is_float(scalar))
      return is_cuda_ && !update.is(Op::Min) && !update.is(Op::Max) ? std::optional(Atomic::FAdd) : std::nullopt;
    if (!is_integer(scalar)) return std::nullopt;
    if (update.is(Op::Min)) return is_signed(scalar) ? Atomic::Min : Atomic::UMin;
    if (update.is(Op::Max)) return is_signed(scalar) ? Atomic::Max : Atomic::UMax;
    return Atomic::Add;
  }

  void emit(const DeviceStep& step) override {
    switch (step.kind) {
      case Step::Barrier: return barrier();
      case Step::Exchange: return exchange(step);
      case Step::LoadMatrices: return load_matrices(step);
      case Step::MatrixMultiply: return multiply(step);
      case Step::LoadWide: {
        const Expr& first = step.operands[0];
        const int lanes = static_cast<int>(step.results.size());
        llvm::Instruction* cells = b_.CreateAlignedLoad(type_of(first.scalar(), lanes), address(first),
                                                        llvm::Align(lanes * bytes_of(first.scalar())));
        tag(cells, first->name);
        return unpack(cells, step.results);
      }
      case Step::StoreWide: {
        const Expr& first = step.results[0];
        Value* cells = packed(step.operands);
        return tag(
            b_.CreateAlignedStore(cells, address(first), llvm::Align(step.operands.size() * bytes_of(first.scalar()))),
            first->name);
      }
      case Step::CopyAsync: {
        const int64_t bytes = step.count * bytes_of(step.results[0].scalar());
        call(bytes == 4   ? intrinsic::nvvm_cp_async_ca_shared_global_4
             : bytes == 8 ? intrinsic::nvvm_cp_async_ca_shared_global_8
                          : intrinsic::nvvm_cp_async_cg_shared_global_16,
             {address(step.results[0]), address(step.operands[0])});
        return;
      }
      case Step::CommitCopies: call(intrinsic::nvvm_cp_async_commit_group, {}); return;
      case Step::AwaitCopies: call(intrinsic::nvvm_cp_async_wait_group, {b_.getInt32(step.count)}); return;
    }
  }

  void barrier() {
    if (is_cuda_) {
#if LLVM_VERSION_MAJOR >= 21
      call(intrinsic::nvvm_barrier_cta_sync_aligned_all, {b_.getInt32(0)});
#else
      call(intrinsic::nvvm_barrier0, {});
#endif
      return;
    }
    const auto scope = b_.getContext().getOrInsertSyncScopeID("workgroup");
    b_.CreateFence(llvm::AtomicOrdering::Release, scope);
    call(intrinsic::amdgcn_s_barrier, {});
    b_.CreateFence(llvm::AtomicOrdering::Acquire, scope);
  }

  // A shuffle moves 32 bits.
  void exchange(const DeviceStep& step) {
    Value* offer = value(step.operands[0]);
    Value* lane = narrow(step.operands[1]);
    llvm::Type* bits = b_.getIntNTy(offer->getType()->getScalarSizeInBits());
    Value* whole = b_.CreateZExt(b_.CreateBitCast(offer, bits), b_.getInt64Ty());
    Value* taken = b_.getInt64(0);
    for (unsigned shift = 0; shift < bits->getScalarSizeInBits(); shift += 32) {
      Value* word = b_.CreateTrunc(b_.CreateLShr(whole, shift), b_.getInt32Ty());
      word = is_cuda_ ? call(intrinsic::nvvm_shfl_sync_idx_i32,
                             {b_.getInt32(-1), word, lane, b_.getInt32(kWarpLanes - 1)}, b_.getInt32Ty())
                      : call(intrinsic::amdgcn_ds_bpermute, {b_.CreateShl(lane, 2), word}, b_.getInt32Ty());
      taken = b_.CreateOr(taken, b_.CreateShl(b_.CreateZExt(word, b_.getInt64Ty()), shift));
    }
    put(step.results[0], b_.CreateBitCast(b_.CreateTrunc(taken, bits), offer->getType()));
  }

  Value* packed(std::span<const Expr> lanes) {
    Value* vector = llvm::PoisonValue::get(type_of(lanes[0].scalar(), static_cast<int>(lanes.size())));
    for (size_t i = 0; i < lanes.size(); ++i) vector = b_.CreateInsertElement(vector, value(lanes[i]), i);
    return vector;
  }

  void unpack(Value* vector, std::span<const Expr> cells) {
    for (size_t i = 0; i < cells.size(); ++i) put(cells[i], b_.CreateExtractElement(vector, i));
  }

  llvm::Type* record_of(llvm::Type* field, size_t count) {
    return llvm::StructType::get(b_.getContext(), std::vector(count, field));
  }

  void load_matrices(const DeviceStep& step) {
    const size_t count = step.results.size() / 2;
    const bool transposes = step.count != 0;
    const auto which = count == 4 ? (transposes ? intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16
                                                : intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x4_b16)
                                  : (transposes ? intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x2_trans_b16
                                                : intrinsic::nvvm_ldmatrix_sync_aligned_m8n8_x2_b16);
    Value* words = call(which, {address(step.operands[0])}, record_of(b_.getInt32Ty(), count));
    for (unsigned i = 0; i < count; ++i)
      unpack(b_.CreateBitCast(b_.CreateExtractValue(words, i), type_of(Scalar::U16, 2)),
             std::span(step.results).subspan(2 * i, 2));
  }

  void multiply(const DeviceStep& step) {
    const bool is_f16 = step.operands[0].scalar() == Scalar::F16;
    const size_t together = is_cuda_ ? 2 : step.operands.size() / 2;
    llvm::Type* type = is_f16     ? llvm::FixedVectorType::get(b_.getHalfTy(), together)
                       : is_cuda_ ? b_.getInt32Ty()
                                  : type_of(Scalar::U16, static_cast<int>(together));
    std::vector<Value*> arguments;
    for (size_t first = 0; first < step.operands.size(); first += together)
      arguments.push_back(b_.CreateBitCast(packed(std::span(step.operands).subspan(first, together)), type));
    if (!is_cuda_) {
      arguments.push_back(packed(step.results));
      return unpack(call(is_f16 ? intrinsic::amdgcn_wmma_f32_16x16x16_f16 : intrinsic::amdgcn_wmma_f32_16x16x16_bf16,
                         arguments, arguments.back()->getType()),
                    step.results);
    }
    for (const Expr& sum : step.results) arguments.push_back(value(sum));
    Value* sums =
        call(is_f16 ? intrinsic::nvvm_mma_m16n8k16_row_col_f32_f32 : intrinsic::nvvm_mma_m16n8k16_row_col_bf16,
             arguments, record_of(b_.getFloatTy(), step.results.size()));
    for (unsigned i = 0; i < step.results.size(); ++i) put(step.results[i], b_.CreateExtractValue(sums, i));
  }

  const GpuKernel& kernel_;
  bool is_cuda_;
};

}  // namespace

std::string generate_device_code(const GpuProgram& program, const Target& target, const std::string& symbol,
                                 CodeFormat format, PassTimes& times) {
  return compile_module(symbol, target, format, times, [&](llvm::Module& module) {
    llvm::IRBuilder<> b(module.getContext());
    // Version 5 is the newest that ROCm 6 loads.
    if (target.gpu.driver == Gpu::Driver::Hip)
      module.addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", 500);
    Emitter::Shared shared{module, program.host, target, symbol};
    for (const GpuKernel& kernel : program.kernels) {
      std::vector<llvm::Type*> types;
      for (const GpuKernel::Parameter& parameter : kernel.parameters)
        types.push_back(parameter.is_buffer ? b.getPtrTy(kGlobalSpace) : static_cast<llvm::Type*>(b.getInt64Ty()));
      llvm::Function* function =
          llvm::Function::Create(llvm::FunctionType::get(b.getVoidTy(), types, false), llvm::Function::ExternalLinkage,
                                 kernel_name(symbol, &kernel - program.kernels.data()), module);
      DeviceEmitter(shared, function, kernel).run();
    }
  });
}

}  // namespace plait
