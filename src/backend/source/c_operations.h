// The language's operations as C expressions, and the types and small functions that those call.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/expr.h"

namespace plait {

// In C a vector is rounded up to a power of two lanes, and one of bools holds int32_t masks.
struct ValueType {
  Scalar scalar;
  int lanes = 1;

  static ValueType of(const Expr& e) { return {e.scalar(), e.lanes()}; }
  // "f32", "f32x8"
  [[nodiscard]] std::string tag() const;
};

// A C expression that is a name, a call or in parentheses, and so can be an operand as it is.
struct Operand {
  std::string text;
  ValueType type;
};
using Operands = std::vector<Operand>;

// How a load or store reaches its cells.
struct CellAccess {
  std::string address;
  Operands offsets;    // none, or a vector
  Operands predicate;  // none if it always holds
};

class COperations {
 public:
  std::string type(ValueType value);
  std::string constant(ValueType value, int64_t bits);
  std::string apply(Op op, ValueType result, const Operands& operands);
  std::string load(ValueType value, const CellAccess& access);
  std::string store(const Operand& value, const CellAccess& access);
  // Defines a function unless one has this name, and returns the name.
  std::string define(const std::string& result, const std::string& name, const std::string& parameters,
                     const std::string& body);

  // What the expressions so far need, each before its first use.
  [[nodiscard]] const std::string& definitions() const { return definitions_; }

 private:
  std::string scalar_body(Op op, Scalar result, Scalar operand);
  std::string vector_body(Op op, ValueType result, const Operands& formals);
  std::string cast_body(Scalar to, Scalar from);
  std::string transfer(const Operands& stored, ValueType value, const CellAccess& access);

  std::set<std::string> defined_;
  std::string definitions_;
};

}  // namespace plait
