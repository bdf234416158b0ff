// A lowered nest to C.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "backend/source/c_operations.h"
#include "ir/nest.h"

namespace plait {

class CWriter {
 public:
  explicit CWriter(const Nest& nest) : nest_(nest) {}
  virtual ~CWriter() = default;
  CWriter(const CWriter&) = delete;
  CWriter& operator=(const CWriter&) = delete;
  std::string file(const std::string& symbol, std::span<const Nest> halves);
  std::string function(const std::string& symbol);

 protected:
  struct Scope {
    std::map<std::string, std::string> names;  // of variables, and of the first cells of buffers
    std::set<std::string> taken;
  };
  // What one thread runs: the kernel, or its share of a parallel loop.
  struct Region {
    std::string exit;  // the label that a failure jumps to
    std::vector<std::string> workspaces;
  };

  // c_statements.cpp
  void write(const Body& body);
  void write(const For& loop);
  void write(const If& branch);
  void write(const Let& let);
  virtual void write(const Allocate& allocate);
  void write(const Store& store);
  void write(const Assert& check);
  void write(const Break& /*exit*/) { line("break;"); }
  void write(const Prefetch& hint);
  static void write(const Count& count);
  virtual void write(const DeviceStep& /*step*/) { internal_error("a GPU's step in code for a CPU"); }
  static void write(const Invoke& /*invoke*/) { internal_error("a group that is not written out"); }
  void write_block(const Body& body);
  virtual void write_atomic(const Store& store);
  void write_failure(const Assert& check);
  void write_region(const std::string& exit, const std::function<void()>& inside);
  void declare_buffers();
  void check_overlaps();
  void line(const std::string& text);
  virtual std::string declare(const std::string& name);

  // c_expressions.cpp
  // Readies `roots` to be written: what they use more than once is named when it is first met.
  void count_uses(const Exprs& roots);
  std::string value(const Expr& e);
  // Without its outer parentheses.
  std::string bare(const Expr& e);
  std::string named(const Expr& e);
  Operand operand(const Expr& e) { return {value(e), ValueType::of(e)}; }
  CellAccess access(const std::string& buffer, const Expr& index, const Expr& offsets, const Expr& predicate);
  virtual std::string compute(const Expr& e);
  std::string sum(const Expr& e);
  std::string load(const Expr& e);
  std::string shuffle(const Expr& e);
  std::string field(const Expr& e);

  const Nest& nest_;
  COperations operations_;
  std::map<std::string, std::string> descriptors_;
  Scope scope_;
  Region region_;
  ExprMap<int> uses_;
  ExprMap<std::string> temporaries_;
  size_t serial_ = 0;
  size_t depth_ = 1;
  std::string code_;
};

}  // namespace plait
