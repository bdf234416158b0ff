#include "backend/source/c_text.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backend/source/source_backend.h"
#include "ir/print.h"
#include "lower/halves.h"

namespace plait {
namespace {

constexpr std::string_view kTakenWords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield"
    " compl concept const const_cast consteval constexpr constinit continue decltype default delete do double"
    " dynamic_cast else enum explicit export extern false float for friend goto i386 if inline int linux long main"
    " mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register"
    " reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std struct switch"
    " template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using"
    " virtual void volatile while xor xor_eq ";

bool is_in_the_c_library(const std::string& symbol) {
  // The math library's scope includes the C library.
  void* library = ::dlopen("libm.so.6", RTLD_LAZY);
  if (library == nullptr) return false;
  const bool found = ::dlsym(library, symbol.c_str()) != nullptr;
  ::dlclose(library);
  return found;
}

std::string describe(const Parameter& parameter, const Signature& signature, const Buffers& buffers) {
  if (parameter.kind == Parameter::Kind::Scalar)
    return fmt::format("{}{}", to_string(parameter.scalar), is_half(parameter.scalar) ? ", as its bits" : "");
  if (parameter.kind == Parameter::Kind::Size) {
    const Expr& value = std::ranges::find(signature.sizes, parameter.name, &Size::name)->value;
    return value.is(Op::Const) ? "size, which must be " + to_string(value) : "size";
  }
  const Buffer array = buffers.at(parameter.name).as_passed();
  std::vector<std::string> extents;
  for (const Expr& extent : array.extents) extents.push_back(to_string(extent));
  return fmt::format("{}[{}], {}", to_string(array.scalar), fmt::join(extents, ", "),
                     array.kind == BufferKind::Input    ? "read"
                     : array.kind == BufferKind::Output ? "written"
                                                        : "read and written");
}

// Those of prepare, run and release. `name_of` gives a parameter's name in them.
std::array<std::string, 3> bound_prototypes(const Signature& signature, const std::string& symbol,
                                            const std::function<std::string(const std::string&)>& name_of) {
  std::array<std::string, 2> sides;
  for (const Parameter& parameter : signature.parameters) {
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    sides[parameter.is_const ? 0 : 1] +=
        fmt::format("{} {}, ", is_array ? "const plait_array*" : c_type(parameter.scalar), name_of(parameter.name));
  }
  const std::string state = name_of("#state");
  const std::string error = name_of("#error");
  return {fmt::format("int {}_prepare({}void** {}, plait_error* {})", symbol, sides[0], state, error),
          fmt::format("int {}_run(const void* {}, {}plait_error* {})", symbol, state, sides[1], error),
          fmt::format("void {}_release(void* {})", symbol, state)};
}

}  // namespace

std::string bound_entries_in_c(const Nest& nest, const std::string& symbol) {
  std::map<std::string, std::string> names = {{"#state", "state"}, {"#error", "error"}};
  const auto slots = kept_slots(nest.signature, nest.buffers);
  std::string first;
  std::string second;
  for (const Parameter& parameter : nest.signature.parameters) {
    const std::string name = names[parameter.name] = fmt::format("a{}", names.size());
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    first += parameter.is_const ? name + ", " : "";
    second += !parameter.is_const
                  ? name + ", "
                  : fmt::format("{}(const {}*)((const char*)state + {}), ", is_array ? "" : "*",
                                is_array ? "plait_array" : c_type(parameter.scalar), slots.at(parameter.name));
  }
  const auto heads = bound_prototypes(nest.signature, symbol, [&](const std::string& name) { return names.at(name); });
  return fmt::format(R"(
static int plait_refuse(plait_error* error, int status, const char* message) {{
  if (error) *error = (plait_error){{message, 0, 0, 0}};
  return status;
}}

{0} {{
  int64_t bytes = 0;
  const plait_array size = {{&bytes, PLAIT_CPU, 0, 0, PLAIT_INT, 64, 1, 0, 0, 0}};
  if (!state) return plait_refuse(error, PLAIT_BAD_INPUT, "state is a null pointer");
  *state = 0;
  int status = plait_first_half({3}0, &size, error);
  if (status != PLAIT_OK) return status;
  extern void* aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__);
  void* block = aligned_alloc({5}, (uint64_t)bytes);
  if (!block) return plait_refuse(error, PLAIT_OUT_OF_MEMORY, "there is not enough memory for the bound arguments");
  __builtin_memset(block, 0, (uint64_t)bytes);
  status = plait_first_half({3}(int64_t)(uintptr_t)block, &size, error);
  if (status == PLAIT_OK) *state = block; else __builtin_free(block);
  return status;
}}

{1} {{
  if (!state) return plait_refuse(error, PLAIT_BAD_INPUT, "state is a null pointer");
  return plait_second_half({4}(int64_t)(uintptr_t)state, error);
}}

{2} {{ __builtin_free(state); }}
)",
                     heads[0], heads[1], heads[2], first, second, kKeptAlignment);
}

bool is_reserved_in_c(std::string_view name) {
  static constexpr std::array kStarts = {"_", "plait_", "PLAIT_", "GOMP_", "omp_"};
  static constexpr std::array kEnds = {"_t", "_MAX", "_MIN", "_WIDTH", "_C"};
  return kTakenWords.find(fmt::format(" {} ", name)) != std::string_view::npos ||
         std::ranges::any_of(kStarts, [&](const char* start) { return name.starts_with(start); }) ||
         std::ranges::any_of(kEnds, [&](const char* end) { return name.ends_with(end); });
}

void check_symbol(const std::string& symbol) {
  const auto is_word_part = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
  const bool is_name =
      !symbol.empty() && std::ranges::all_of(symbol, is_word_part) && (symbol[0] < '0' || symbol[0] > '9');
  const char* fault = !is_name                      ? "is not a C identifier"
                      : is_reserved_in_c(symbol)    ? "is reserved in C or C++"
                      : is_in_the_c_library(symbol) ? "belongs to the C library"
                                                    : nullptr;
  if (fault != nullptr)
    throw Error(ErrorKind::Input, fmt::format("the function's name, {}, {}", symbol, fault), {},
                "choose another with --symbol, or rename the kernel");
}

std::string c_type(Scalar scalar) {
  if (scalar == Scalar::F32 || scalar == Scalar::F64) return scalar == Scalar::F32 ? "float" : "double";
  return fmt::format("{}int{}_t", is_signed(scalar) ? "" : "u", bits_of(scalar));
}

std::string c_string(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c < 0x7f && c != '"' && c != '\\' && c != '?';
    quoted += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return quoted + '"';
}

std::string c_prototype(const Signature& signature, const std::string& symbol, const std::vector<std::string>& names) {
  std::vector<std::string> parts;
  for (const Parameter& parameter : signature.parameters) {
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    parts.push_back((is_array ? "const plait_array*" : c_type(parameter.scalar)) + " " + names[parts.size()]);
  }
  parts.push_back("plait_error* " + names.back());
  return fmt::format("int {}({})", symbol, fmt::join(parts, ", "));
}

std::string_view runtime_header() {
  return
#include "runtime_header.inc"
      ;
}

std::string generate_header(const Signature& signature, const Buffers& buffers, const std::string& symbol) {
  std::string arguments;
  // The names stand in comments, where no keyword or macro of the caller's can meet them.
  std::vector<std::string> names;
  for (const Parameter& parameter : signature.parameters) {
    arguments += fmt::format(" * {}: {}\n", parameter.name, describe(parameter, signature, buffers));
    names.push_back(fmt::format("/* {} */", parameter.name));
  }
  names.emplace_back("/* error */");
  std::string declarations = c_prototype(signature, symbol, names) + ";";
  if (has_const_arguments(signature)) {
    const auto heads = bound_prototypes(signature, symbol, [](const std::string& name) {
      return fmt::format("/* {} */", name.substr(name[0] == '#' ? 1 : 0));
    });
    declarations +=
        "\n\n/* prepare copies the const arguments, and does the work that depends only on them. Any number of threads "
        "may then\n"
        " * run its state, until it is released. */";
    for (const std::string& head : heads)
      declarations += fmt::format("\n#ifdef __cplusplus\nextern \"C\"\n#endif\n{};", head);
  }
  return fmt::format(R"(/* The kernel {0}, generated by Plait {1}. */
#ifndef PLAIT_GENERATED_{2}
#define PLAIT_GENERATED_{2}

{3}
/*
{4} *
 * Returns PLAIT_OK, or else fills in the error, which may be null.
 */
#ifdef __cplusplus
extern "C"
#endif
{5}

#endif
)",
                     signature.name, PLAIT_VERSION, symbol, runtime_header(), arguments, declarations);
}

std::string packed_entry_in_c(const Signature& signature, const std::string& symbol) {
  std::string arguments;
  for (size_t i = 0; const Parameter& parameter : signature.parameters) {
    const bool is_array = parameter.kind == Parameter::Kind::Array;
    arguments += fmt::format("{}values[{}], ", is_array ? "" : fmt::format("*({}*)", c_type(parameter.scalar)), i++);
  }
  return fmt::format("int {0}_packed(void* const* values, plait_error* error) {{ return {0}({1}error); }}\n", symbol,
                     arguments);
}

}  // namespace plait
