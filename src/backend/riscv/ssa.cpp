// A scalar nest to blocks in SSA form. The nest is structured, so the phis are known without a search: a loop has one
// for its counter and for each cell that it stores, and a join has one for each cell that differs.
#include <algorithm>
#include <set>
#include <utility>

#include "backend/riscv/builder.h"
#include "backend/riscv/steps.h"
#include "ir/exits.h"
#include "ir/index.h"
#include "plait/runtime.h"

namespace plait::riscv {
namespace {

constexpr int64_t kMostPromotedCells = 1024;

class SsaBuilder : Builder {
 public:
  explicit SsaBuilder(const Nest& nest) : nest_(nest) {}

  Function run() {
    for_each_access(nest_.body, [this](const std::string& name, const Expr& index) {
      if (!index.is(Op::Const)) array(name).is_indexed = true;
    });
    start_block("setup", 0);
    read_arguments();
    jump_to_new_block("entry");
    for (const Stmt& stmt : nest_.entry) emit(stmt);
    for (const auto& [name, buffer] : nest_.buffers) {
      if (buffer.is_argument()) array(name).address = field(name, ArrayField::Address, 0);
      if (buffer.kind != BufferKind::Table) continue;
      std::string bytes;
      for (const int64_t& bits : buffer.table)
        bytes.append(reinterpret_cast<const char*>(&bits), bytes_of(buffer.scalar));
      array(name).address = data(bytes);
    }
    emit(nest_.body);
    finish();
    return std::move(function_);
  }

 private:
  struct Array {
    int buffer = 0;
    Value address = kZero;
    Value descriptor = kZero;
    int object = -1;          // in the frame: its cells, or for the heap its block's address and size
    bool is_indexed = false;  // by something other than a constant
    int64_t first_cell = 0;   // in cells_, while it is kept in values
    int64_t cell_count = 0;
  };

  Array& array(const std::string& name) {
    Array& found = arrays_[name];
    if (found.buffer == 0) {
      found.buffer = static_cast<int>(function_.buffers.size());
      function_.buffers.push_back(plain_name(name));
    }
    return found;
  }

  // The arguments.

  Value argument(size_t position, Scalar scalar) {
    return load(scalar, frame_address(kArgumentsObject), 8 * static_cast<int64_t>(position),
                array("arguments#").buffer);
  }

  void read_arguments() {
    std::vector<Argument>& arguments = function_.arguments;
    for (const Parameter& parameter : nest_.signature.parameters) {
      if (parameter.kind != Parameter::Kind::Array) {
        names_[parameter.name] = argument(arguments.size(), parameter.scalar);
        arguments.push_back({Argument::Kind::Scalar, parameter.scalar});
        continue;
      }
      const Buffer& buffer = nest_.buffers.at(parameter.name);
      array(parameter.name).descriptor = argument(arguments.size(), Scalar::I64);
      arguments.push_back({buffer.is_mutable() ? Argument::Kind::WrittenArray : Argument::Kind::Array,
                           buffer.as_passed().scalar, buffer.as_passed().rank()});
    }
    arguments.push_back({Argument::Kind::Error});
    function_.objects.push_back({.bytes = 8 * std::ssize(arguments)});
  }

  Value field(const std::string& name, ArrayField which, int64_t dimension) {
    const Value descriptor = array(name).descriptor;
    const int buffer = array("plait_array#").buffer;
    const auto word = [&](size_t offset, Scalar scalar = Scalar::I64) {
      return load(scalar, descriptor, static_cast<int64_t>(offset), buffer);
    };
    const auto shape = [&] { return word(offsetof(plait_array, shape)); };
    const auto strides = [&] { return word(offsetof(plait_array, strides)); };
    const auto is_set = [&](Value pointer) { return differ(pointer, number(0)); };
    switch (which) {
      case ArrayField::Present: return is_set(descriptor);
      case ArrayField::Address: {
        const Value start = word(offsetof(plait_array, data));
        return compute(Op::Add, start, word(offsetof(plait_array, byte_offset)));
      }
      case ArrayField::Device: return word(offsetof(plait_array, device_type), Scalar::U32);
      case ArrayField::Rank: return word(offsetof(plait_array, rank), Scalar::U32);
      case ArrayField::Type: return word(offsetof(plait_array, type_code), Scalar::U32);
      case ArrayField::HasShape: return is_set(shape());
      case ArrayField::HasStrides: return is_set(strides());
      case ArrayField::Extent: return load(Scalar::I64, shape(), 8 * dimension, buffer);
      case ArrayField::Stride: {
        const Value given = strides();
        const Value is_given = is_set(given);
        return load(Scalar::I64, compute(Op::Select, is_given, given, shape()), 8 * dimension, buffer);
      }
    }
    internal_error("an unknown field of an array");
  }

  // Expressions.

  // first + scale * terms. Those of outer loops are added first, so that their sum can leave the inner ones.
  Value sum(Value first, const Linear& linear, int64_t scale) {
    std::vector<std::pair<Value, int64_t>> terms;
    if (first != kZero) terms.emplace_back(first, 1);
    for (const auto& [atom, factor] : linear.terms) terms.emplace_back(value(atom), wrapped_product(factor, scale));
    std::ranges::stable_sort(terms, {}, [this](const auto& term) { return depths_[term.first]; });
    Value total = kZero;
    for (const auto& [atom, factor] : terms) {
      const bool subtracts = factor < 0 && total != kZero;
      const int64_t size = subtracts ? wrapped_product(factor, -1) : factor;
      const Value term = size == 1 ? atom : compute(Op::Mul, atom, number(size));
      total = total == kZero ? term : compute(subtracts ? Op::Sub : Op::Add, total, term);
    }
    return total;
  }

  static int64_t wrapped_product(int64_t a, int64_t b) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
  }

  // An address, and the bytes to add to it.
  std::pair<Value, int64_t> address(const Array& array, Scalar scalar, const Expr& index) {
    const Linear linear(index);
    return {sum(array.address, linear, bytes_of(scalar)), wrapped_product(linear.offset, bytes_of(scalar))};
  }

  // Null for an index outside the array, which only code that never runs can have.
  Value* cell(const Array& array, const Expr& index) {
    return index->value >= 0 && index->value < array.cell_count ? &cells_[array.first_cell + index->value] : nullptr;
  }

  Value read(const Expr& e) {
    const Array& source = array(e->name);
    if (source.cell_count > 0) return cell(source, e[0]) != nullptr ? *cell(source, e[0]) : number(0, e.scalar());
    const auto [base, offset] = address(source, e.scalar(), e[0]);
    if (is_true(e[1])) return load(e.scalar(), base, offset, source.buffer);
    const Value wanted = compute(Op::Add, base, number(offset));
    const Value predicate = value(e[1]);
    return load(e.scalar(), compute(Op::Select, predicate, wanted, data("")), 0, source.buffer);
  }

  Value value(const Expr& e) {
    if (e.is(Op::Var)) return names_.at(e->name);
    if (e.is(Op::Const)) return number(e->value, e.scalar());
    Value& known = in_statement_[e];
    if (known == kZero) known = make_value(e);
    return known;
  }

  Value make_value(const Expr& e) {
    if (e.is(Op::Load)) return read(e);
    if (e.is(Op::Field))
      return field(e->name, static_cast<ArrayField>(e->value), e->numbers.empty() ? 0 : e->numbers[0]);
    if (e.is(Op::Sum)) return sum(e->value == 0 ? kZero : number(e->value), Linear(e), 1);
    if (e.is(Op::NonNeg) || e.is(Op::IsZero)) {
      const Value operand = value(e[0]);
      return compute(e.is(Op::NonNeg) ? Op::Le : Op::Eq, number(0), operand);
    }
    const Value first = value(e[0]);
    if (e.is(Op::Cast) && is_integer(e[0].scalar()) && is_integer(e.scalar()) && bits_of(e.scalar()) == 64)
      return first;
    Instruction made{
        .code = Opcode::Compute, .args = {first}, .op = e->op, .scalar = e.scalar(), .operand = e[0].scalar()};
    const bool is_chain = e.is(Op::Min) || e.is(Op::Max);
    for (size_t i = 1; i < e->args.size(); ++i) {
      if (is_chain && i > 1) made.args[0] = add(made);
      made.args[is_chain ? 1 : i] = value(e[i]);
    }
    return add(made);
  }

  // Statements.

  void emit(const Stmt& stmt) {
    if (!in_statement_.empty()) in_statement_ = {};
    std::visit([this](const auto& node) { this->emit(node); }, static_cast<const Stmt::variant&>(stmt));
  }

  void emit(const Body& body) {
    const size_t outside = hidden_names_.size();
    for (const Stmt& stmt : body) emit(stmt);
    for (; hidden_names_.size() > outside; hidden_names_.pop_back())
      *hidden_names_.back().first = hidden_names_.back().second;
  }

  void bind(const Expr& var, Value value) {
    Value& named = names_[var->name];
    hidden_names_.emplace_back(&named, std::exchange(named, value));
  }

  void emit(const Let& let) { bind(let.var, value(let.value)); }

  void emit(const Store& stmt) {
    const Value stored = value(stmt.value);
    const Array& target = array(stmt.buffer);
    if (target.cell_count > 0) {
      if (Value* place = cell(target, stmt.indices[0])) *place = stored;
      return;
    }
    const auto [base, offset] = address(target, stmt.value.scalar(), stmt.indices[0]);
    store(stmt.value.scalar(), base, offset, target.buffer, stored);
  }

  // Joins two paths. `first_cells` are the cells at the end of the first, and cells_ those at the end of the second.
  void join(int dominator, int first, const std::vector<Value>& first_cells, int second) {
    const int after = start_block("after", dominator);
    function_.link(first, after);
    function_.link(second, after);
    for (size_t i = 0; i < cells_.size(); ++i) {
      if (cells_[i] != first_cells[i]) cells_[i] = phi({first_cells[i], cells_[i]});
    }
  }

  void emit(const If& stmt) {
    const int test = branch(value(stmt.condition));
    std::vector<Value> other_cells = cells_;
    start_successor("then", test);
    emit(stmt.body);
    const int first = jump();
    std::swap(cells_, other_cells);
    if (stmt.otherwise.empty()) return join(test, first, other_cells, test);
    start_successor("else", test);
    emit(stmt.otherwise);
    join(test, first, other_cells, jump());
  }

  // The test comes last, so a loop that may be empty needs another before it.
  void emit(const For& stmt) {
    const Value lo = value(stmt.lo);
    const Value hi = value(without_exit(stmt.hi));
    const std::vector<Value> skipped_cells = cells_;
    const bool may_be_empty = constant_difference(stmt.hi, stmt.lo).value_or(0) <= 0;
    const int guard = may_be_empty ? branch(compute(Op::Lt, lo, hi)) : current();
    if (may_be_empty) start_successor("before", guard);

    const int outer = std::exchange(loop_, current() + 1);
    ++depth_;
    const int header = jump_to_new_block(plain_name(stmt.var->name));
    const Value counter = phi({lo});
    bind(stmt.var, counter);
    const std::set<Value*> carried = cells_stored_in(stmt.body);
    std::vector<size_t> positions;
    for (Value* place : carried) {
      *place = phi({*place});
      positions.push_back(place - cells_.data());
    }
    const auto [name, hidden] = hidden_names_.back();
    emit(stmt.body);
    *name = hidden;

    const Value next = compute(Op::Add, counter, number(1));
    in_statement_.clear();
    const int last =
        branch(stmt.hi.is(Op::Trips) ? compute(Op::And, value(going_of(stmt.hi)), differ(next, hi)) : differ(next, hi));
    function_.link(last, header);
    std::vector<Phi>& phis = function_.blocks[header].phis;
    phis[0].args.push_back(next);
    for (size_t i = 0; i < positions.size(); ++i) phis[i + 1].args.push_back(cells_[positions[i]]);
    loop_ = outer;
    --depth_;
    if (may_be_empty) {
      join(guard, guard, skipped_cells, last);
    } else {
      start_successor("after", last);
    }
  }

  std::set<Value*> cells_stored_in(const Body& body) {
    std::set<Value*> stored;
    if (cells_.empty()) return stored;
    walk(body, [&](const Stmt& stmt) {
      if (const auto* write = stmt.as<Store>()) stored.insert(cell(array(write->buffer), write->indices[0]));
    });
    stored.erase(nullptr);
    return stored;
  }

  void emit(const Allocate& stmt) {
    Array& made = array(stmt.name);
    const size_t outside = cells_.size();
    if (!made.is_indexed && stmt.elements.integer().value_or(kUnbounded) <= kMostPromotedCells) {
      made.first_cell = std::ssize(cells_);
      made.cell_count = std::max<int64_t>(stmt.elements->value, 1);
      cells_.resize(outside + made.cell_count, number(0, stmt.scalar));
    } else if (stmt.memory == Memory::Heap) {
      made.address = workspace(stmt);
    } else {
      made.address = frame_address(object_for(made, stmt.elements->value * bytes_of(stmt.scalar)));
    }
    emit(stmt.body);
    made.cell_count = 0;
    cells_.resize(outside);
  }

  // Copies of one allocation never live at once, so they share their memory.
  int object_for(Array& array, int64_t bytes) {
    if (array.object < 0) {
      array.object = static_cast<int>(function_.objects.size());
      function_.objects.emplace_back();
    }
    function_.objects[array.object].bytes = std::max(function_.objects[array.object].bytes, bytes);
    return array.object;
  }

  // A block of the heap lasts until the kernel returns, and is replaced only by a larger one.
  Value workspace(const Allocate& stmt) {
    Array& record = array(plain_name(stmt.name) + "'s block#" + stmt.name);
    if (record.object < 0) workspaces_.push_back(&record);
    const Value place = frame_address(object_for(record, 16));
    const Value bytes = value(max(stmt.elements * bytes_of(stmt.scalar), 1));
    const int test = branch(compute(Op::Lt, load(Scalar::I64, place, 8, record.buffer), bytes));
    start_successor("grow", test, true);
    release(record);
    const Value memory = add({.code = Opcode::Malloc, .args = {bytes}});
    store(Scalar::I64, place, 0, record.buffer, memory);
    store(Scalar::I64, place, 8, record.buffer, bytes);
    require(differ(memory, number(0)),
            {.message = "there is not enough memory for " + plain_name(stmt.name), .out_of_memory = true});
    join(test, jump(), cells_, test);
    return load(Scalar::I64, place, 0, record.buffer);
  }

  void release(const Array& record) {
    const Value memory = load(Scalar::I64, frame_address(record.object), 0, record.buffer);
    block().code.push_back({.code = Opcode::Free, .args = {memory}});
  }

  void emit(const Assert& check) { require(value(check.condition), check); }

  void require(Value condition, const Assert& check) {
    const bool is_cold = block().is_cold;
    const int test = branch(compute(Op::Not, condition));
    start_successor("refuse", test, true);
    const std::array report = {number(check.out_of_memory ? PLAIT_OUT_OF_MEMORY : PLAIT_BAD_INPUT), data(check.message),
                               number(check.found ? 1 : 0), check.found ? value(check.found) : number(0),
                               check.expected ? value(check.expected) : number(0)};
    for (size_t i = 0; i < report.size(); ++i) reports_[i].push_back(report[i]);
    refusals_.push_back(jump());
    start_successor("passed", test, is_cold);
  }

  static void emit(const Break& /*exit*/) { internal_error("a break is left"); }
  static void emit(const Prefetch& /*hint*/) { internal_error("a prefetch is left"); }
  static void emit(const Invoke& /*invoke*/) { internal_error("a group that is not written out"); }
  static void emit(const DeviceStep& /*step*/) { internal_error("a GPU's step in code for a CPU"); }

  void emit(const Count& /*count*/) {
    throw Error(ErrorKind::Target, "the target riscv cannot be profiled by stage", {},
                "read the emulator's counts, or use --target host");
  }

  // Every way out fills in the error, if there is one, and frees the workspaces.
  void finish() {
    std::vector<Value> statuses = {number(PLAIT_OK)};
    std::vector<int> ways_out = {jump()};
    if (!refusals_.empty()) {
      const int failed = start_block("failed", 0, true);
      for (const int refusal : refusals_) function_.link(refusal, failed);
      std::vector<Value> report;
      for (std::vector<Value>& part : reports_) report.push_back(phi(std::move(part)));
      const Value error = argument(function_.arguments.size() - 1, Scalar::I64);
      start_successor("report", branch(differ(error, number(0))), true);
      const int buffer = array("plait_error#").buffer;
      store(Scalar::I64, error, offsetof(plait_error, message), buffer, report[1]);
      store(Scalar::I32, error, offsetof(plait_error, has_values), buffer, report[2]);
      store(Scalar::I64, error, offsetof(plait_error, found), buffer, report[3]);
      store(Scalar::I64, error, offsetof(plait_error, expected), buffer, report[4]);
      ways_out.insert(ways_out.end(), {jump(), failed});
      statuses.resize(3, report[0]);
    }
    const int exit = start_block("exit", 0);
    for (const int way : ways_out) function_.link(way, exit);
    const Value status = phi(statuses);
    for (const Array* record : workspaces_) {
      release(*record);
      const Value place = new_value(Bank::Integer, 0);
      Block& setup = function_.blocks[0];
      setup.add_before_last({.code = Opcode::FrameAddress, .result = place, .number = record->object});
      for (const int64_t offset : {0, 8})
        setup.add_before_last({.code = Opcode::Store, .args = {place}, .number = offset, .buffer = record->buffer});
    }
    end_block({.code = Opcode::Return, .args = {status}});
  }

  const Nest& nest_;
  std::unordered_map<std::string, Value> names_;
  std::vector<std::pair<Value*, Value>> hidden_names_;  // to restore at the end of a body
  std::unordered_map<std::string, Array> arrays_;
  std::vector<Value> cells_;
  ExprMap<Value> in_statement_;
  std::vector<const Array*> workspaces_;
  std::vector<int> refusals_;
  std::array<std::vector<Value>, 5> reports_;  // from each refusal: the status, and the fields of the error
};

}  // namespace

Function build_ssa(const Nest& nest) { return SsaBuilder(nest).run(); }

}  // namespace plait::riscv
