// A lowered nest to LLVM IR.
#pragma once

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "ir/nest.h"
#include "target/target.h"

namespace plait {

void emit_kernel(llvm::Module& module, const Nest& nest, const Target& target, const std::string& symbol);
// Defines the function of one of that kernel's groups, which emit_kernel() only declares.
llvm::Function* emit_group(llvm::Module& module, const Invoke& invoke, const Target& target, const std::string& symbol);

llvm::Type* argument_type(llvm::IRBuilder<>& b, Scalar scalar);
// Tells LLVM the range of those of the function's arguments, called `names`, that are sizes.
void mark_sizes(llvm::Function* function, const std::vector<std::string>& names, const Signature& signature);
llvm::Function* new_function(llvm::Module& module, llvm::FunctionType* type, const std::string& name,
                             llvm::GlobalValue::LinkageTypes linkage);
// Laid out as plait_error.
llvm::StructType* error_type(llvm::IRBuilder<>& b);
std::set<std::string> names_used_in(std::span<const Stmt> body);

// The blocks of memory that calls leave for later ones. Kernels in this process share one list of them, and a library
// defines its own, which it frees when it is unloaded.
constexpr const char* kSpareBlocksSymbol = "plait_spare_blocks";
constexpr size_t kSpareBlocks = 256;
void define_spare_blocks(llvm::Module& module);

// Below this width, separate loads are quicker than the gather instruction.
constexpr int64_t kGatheringVectorBytes = 64;

// A parallel loop is cut into a share for each thread, up to this many. Each has a counter on a cache line of its own.
constexpr int kMostShares = 32;
constexpr uint64_t kCounterBytes = 64;

// Writes one function: a kernel's entry, its body, a group, or the body of one of its parallel loops.
class Emitter {
 public:
  struct Shared {
    llvm::Module& module;
    const Nest& nest;
    const Target& target;
    std::string symbol;
    std::map<std::string, llvm::MDNode*> alias_tags;
  };

  Emitter(Shared& shared, llvm::Function* function);
  virtual ~Emitter() = default;
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  // The nest's body, as a function of these names and then the error.
  void body(const std::vector<std::string>& arguments);
  void group(const Invoke& invoke);

 protected:
  using Value = llvm::Value;
  struct Named {
    Value* value = nullptr;
    size_t depth = 0;  // of the loop that it is fixed in
  };
  // A heap allocation, kept until the function returns so that later iterations reuse it.
  struct Workspace {
    Value* block;
    Value* capacity;
    bool is_inner;  // another is in use around it
  };
  // What a function that other threads run gets from its caller: these fields, and then the values of `names`.
  enum ClosureField : uint8_t { kBegin, kLength, kShared, kStatus, kError, kFirstCaptured };
  struct Closure {
    llvm::StructType* type;
    Value* place;
    std::vector<std::string> names;
  };

  // emit_statements.cpp
  void run_nest();
  void emit(std::span<const Stmt> body);
  void emit(const For& loop);
  void emit(const If& branch);
  void emit(const Let& let);
  virtual void emit(const Allocate& allocate);
  virtual void emit(const Store& store);
  void emit(const Assert& check);
  static void emit(const Break& /*exit*/) { internal_error("a break is left"); }
  void emit(const Prefetch& hint);
  void emit(const Count& count);
  virtual void emit(const DeviceStep& /*step*/) { internal_error("a GPU's step in code for a CPU"); }
  void serial_loop(const For& loop, Value* lo, Value* hi);
  void forget_since(size_t count);
  void atomic_store(const Store& store, llvm::SyncScope::ID scope = llvm::SyncScope::System);
  void plain_store(const Store& store, Value* values, Value* cell);
  void scatter(const Store& store, Value* values);
  Value* table(const Buffer& buffer, unsigned address_space = 0);
  void fail_unless(Value* condition, const Assert& check);
  void finish(const std::function<void(Value* status)>& leave);
  llvm::BasicBlock* block(const char* name);
  Value* local(llvm::Type* type, Value* initial = nullptr);
  Value* call(const char* name, llvm::Type* result, llvm::ArrayRef<Value*> arguments);

  // emit_groups.cpp
  void emit(const Invoke& invoke);

  // emit_memory.cpp
  void allocate_on_heap(const Allocate& first);
  Value* workspace(Value* bytes, const std::string& holds);
  void clear_padding(const std::vector<std::pair<const Allocate*, Value*>>& offsets, Value* memory, Value* total);
  Value* spare_place(const Workspace& workspace);
  void release_workspaces();

  // emit_threads.cpp
  Closure capture(std::span<const Stmt> body, const std::string& counter, Value* begin, Value* length, Value* shared);
  llvm::Function* closure_function(const std::string& suffix);
  Value* open(const Closure& closure, unsigned field);
  void enter(const Closure& closure);
  void leave(const Closure& closure);
  void take_status(const Closure& closure);
  void parallel_loop(const For& loop, Value* lo, Value* hi);
  void worker(const For& loop, const Closure& closure);

  // emit_team.cpp
  [[nodiscard]] bool starts_team(std::span<const Stmt> body) const;
  void with_team(std::span<const Stmt> body);
  void member(std::span<const Stmt> body, const Closure& closure);
  void follow();
  // A step takes its closure, the thread's number, the number of threads, and how many shares to visit.
  llvm::FunctionType* step_type();
  Value* team_field(uint64_t offset);
  Value* counters_of_step(Value* is_shared);
  Value* announce(Value* step, Value* closure);
  void run_step(llvm::Function* step, Value* closure);
  void take_part(Value* step, Value* closure, Value* thread, Value* number, uint64_t word, Value* wanted);
  void work_and_wait();

  // float_mode.cpp
  void keep_float_mode();

  // emit_tables.cpp
  Value* load_mask(const Expr& e);
  static std::vector<llvm::SmallVector<int, 16>> masked_parts(int lanes);
  Value* gather_apart(const Expr& e, Value* base, Value* offsets, Value* mask);
  Value* from_window(const Expr& gather, Value* base, Value* offsets, const std::function<Value*()>& far,
                     int64_t used = 0);
  Value* words_in_window(const Expr& gather, Value* start, Value* last, Value* offsets);
  [[nodiscard]] std::map<int64_t, Expr> neighbours_of(const Expr& gather) const;
  Value* from_words(const Expr& gather, Value* base, Value* offsets, Value* mask);
  Value* gather_words(const Expr& gather, Scalar word, Value* base, Value* offsets, Value* mask, int64_t unused);
  Value* look_up(const Expr& gather, Value* table, Value* offsets);

  // emit_dots.cpp
  Value* dot(const Expr& e);

  // emit_streams.cpp
  void find_streams(const For& loop, Value* lo, Value* hi);
  void stream(const Store& store, Value* values, Value* cell);
  void fence_streams();

  // emit_expressions.cpp
  Value* value(const Expr& e);
  // Its value if that is at hand, and null otherwise.
  [[nodiscard]] Value* emitted(const Expr& e) const;
  Value* compute(const Expr& e);
  [[nodiscard]] bool is_worth_a_branch(const Expr& arm, const Expr& other) const;
  Value* choose(const Expr& e);
  Value* sum(const Expr& e);
  virtual Value* load(const Expr& e);
  Value* gather(const Expr& e);
  Value* shuffle(const Expr& e);
  Value* field(const Expr& e);
  virtual Value* address(const std::string& buffer, Scalar scalar, const Expr& index);
  Value* to_memory(Value* value, Scalar scalar);
  Value* from_memory(Value* value, Scalar scalar);
  void tag(llvm::Instruction* access, const std::string& buffer);
  size_t depth_of(const Expr& e);
  llvm::Type* type_of(Scalar scalar, int lanes = 1);
  llvm::Type* memory_type(Scalar scalar, int lanes = 1) {
    return type_of(scalar == Scalar::Bool ? Scalar::U8 : scalar, lanes);
  }

  // emit_arithmetic.cpp
  Value* float_operation(const Expr& e, const std::vector<Value*>& args);
  Value* float_extreme(const Expr& e, const std::vector<Value*>& args);
  Value* integer_operation(const Expr& e, const std::vector<Value*>& args);
  Value* divide(const Expr& e, Value* a, Value* b);
  Value* convert(const Expr& e, Value* from);
  Value* saturate(const Expr& e, Value* from);

  Shared& shared_;
  llvm::Function* function_;
  llvm::IRBuilder<> b_;
  std::map<std::string, Named> names_;  // variables, and the first cells of buffers
  std::map<std::string, Value*> descriptors_;
  ExprMap<Value*> pure_;  // values that read no memory, in blocks that dominate this one
  Exprs pure_order_;
  ExprMap<Value*> current_;         // those of the present statement that do
  ExprMap<Value*> words_;           // those that narrow gathers of these statements have read
  std::span<const Stmt> straight_;  // the present statement, and those around it that run if it does
  size_t depth_ = 0;

  std::vector<Workspace> workspaces_;
  size_t workspaces_in_use_ = 0;
  bool is_group_ = false;
  Value* thread_ = nullptr;                 // its number, in a parallel loop's function
  Value* team_ = nullptr;                   // in the function that leads one
  std::map<const Store*, Value*> streams_;  // for each, the bits of an address that rule out bypassing the cache
  Value* error_ = nullptr;
  Value* share_counters_ = nullptr;  // how much of each share of a parallel loop is taken
  Value* status_ = nullptr;
  llvm::BasicBlock* locals_ = nullptr;
  llvm::BasicBlock* exit_ = nullptr;
};

}  // namespace plait
