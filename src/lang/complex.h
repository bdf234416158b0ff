// Complex numbers as pairs of real ones. docs/math.md states each operation, and so fixes its bits.
#pragma once

#include "lang/value.h"

namespace plait {

Value complex_value(std::optional<Value> real, Value imag, const Span& where);

// As their real namesakes in lang/value.h. At least one operand is complex.
Value complex_negation(const std::string& op, const Value& a, const Span& where);
Value complex_operation(const std::string& op, const Value& a, const Value& b, const Span& where, bool fuse);
Value complex_selection(const Expr& condition, const Value& then, const Value& otherwise, const Span& where);
Value complex_accumulated(const std::string& op, const Value& total, const Addend& addend, const Span& where);
// These take real operands too.
Value complex_conversion(Scalar to, const Value& a, const Span& where);
Value complex_call(const std::string& name, const std::vector<Value>& operands, const Span& where);

}  // namespace plait
