// The compiler from C++: load, compile, inspect and call. docs/cpp.md describes it.
#pragma once

#if __cplusplus < 202002L
#error "Plait's C++ headers need C++20: compile with -std=c++20, or include plait/plait.h"
#endif

#include <array>
#include <complex>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "plait/plait.h"

namespace plait {
// Keeps these names apart from the compiler's own in a program that links both.
inline namespace v0 {

// what() is the whole diagnostic, and kind() one of those of plait_diagnostic_kind.
class Error : public std::runtime_error {
 public:
  Error(std::string kind, const std::string& text) : std::runtime_error(text), kind_(std::move(kind)) {}
  [[nodiscard]] const std::string& kind() const { return kind_; }

 private:
  std::string kind_;
};

namespace detail {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// Calls a C function that takes a diagnostic last, and throws that.
template <typename Function, typename... Arguments>
auto checked(Function function, Arguments... arguments) {
  plait_diagnostic* failure = nullptr;
  const auto result = function(arguments..., &failure);
  if (failure == nullptr) return result;
  const Owned<plait_diagnostic> owned(failure, plait_diagnostic_free);
  throw Error(plait_diagnostic_kind(failure), plait_diagnostic_text(failure));
}

inline const char* c_text(const std::string& text) {
  if (text.find('\0') != std::string::npos) throw Error("input", "error: a name or text holds a zero byte");
  return text.c_str();
}

template <typename T>
constexpr bool kIsComplex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;
template <typename T>
concept Number = std::is_arithmetic_v<T> || kIsComplex<std::remove_const_t<T>>;

template <typename T>
constexpr uint8_t kTypeCode = std::is_same_v<T, bool>       ? PLAIT_BOOL
                              : kIsComplex<T>               ? PLAIT_COMPLEX
                              : std::is_floating_point_v<T> ? PLAIT_FLOAT
                              : std::is_signed_v<T>         ? PLAIT_INT
                                                            : PLAIT_UINT;

}  // namespace detail

// The caller's memory as an argument. Strides count elements; without them it is row-major and dense.
class View {
 public:
  template <detail::Number T>
  View(T* data, std::vector<int64_t> shape, std::vector<int64_t> strides = {})
      : data_(const_cast<std::remove_const_t<T>*>(data)),
        shape_(std::move(shape)),
        strides_(std::move(strides)),
        type_code_(detail::kTypeCode<std::remove_const_t<T>>),
        type_bits_(8 * sizeof(T)),
        is_const_(std::is_const_v<T>) {
    if (!strides_.empty() && strides_.size() != shape_.size())
      throw Error("input", "error: a view needs one stride for each dimension, or none");
  }

 private:
  friend class Kernel;
  void* data_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  uint8_t type_code_;
  uint8_t type_bits_;
  bool is_const_;
};

// Copies share their code, and any number of threads may use them at once.
class Kernel {
 public:
  // Takes the arguments as declared, then the outputs: a View or a plait_array, or a scalar of exactly the right type.
  template <typename... Arguments>
  void operator()(const Arguments&... arguments) const {
    std::array<plait_array, sizeof...(arguments)> arrays{};
    std::array<const void*, sizeof...(arguments)> pointers{};
    [[maybe_unused]] size_t i = 0;
    if (parameter(sizeof...(arguments) - 1) != nullptr && parameter(sizeof...(arguments)) == nullptr)
      ((pointers[i] = pointer_to(arguments, *parameter(i), arrays[i]), ++i), ...);
    detail::checked(plait_kernel_call, get(), pointers.data(), pointers.size());
  }

  // Takes the const arguments in their order, and copies them. The result takes the others.
  template <typename... Arguments>
  [[nodiscard]] Kernel bind(const Arguments&... arguments) const {
    std::vector<const plait_parameter*> bound;
    for (size_t i = 0; parameter(i) != nullptr; ++i) {
      if (parameter(i)->is_const != 0) bound.push_back(parameter(i));
    }
    std::array<plait_array, sizeof...(arguments)> arrays{};
    std::array<const void*, sizeof...(arguments)> pointers{};
    [[maybe_unused]] size_t i = 0;
    if (bound.size() == sizeof...(arguments)) ((pointers[i] = pointer_to(arguments, *bound[i], arrays[i]), ++i), ...);
    return Kernel(detail::checked(plait_kernel_bind, get(), pointers.data(), pointers.size()));
  }

  // One of the forms of plait_kernel_emit. It lives as long as the kernel.
  [[nodiscard]] std::string_view emit(const std::string& form) const {
    size_t size = 0;
    const char* bytes = detail::checked(plait_kernel_emit, get(), detail::c_text(form), &size);
    return {bytes, size};
  }

  [[nodiscard]] const plait_kernel* get() const { return handle_.get(); }
  // Takes over a kernel of the C interface.
  explicit Kernel(plait_kernel* handle) : handle_(handle, plait_kernel_free) {}

 private:
  [[nodiscard]] const plait_parameter* parameter(size_t index) const { return plait_kernel_parameter(get(), index); }

  static void require(bool holds, const plait_parameter& parameter, const char* fault) {
    if (!holds) throw Error("input", std::string("error: ") + parameter.name + fault);
  }

  static const void* pointer_to(const plait_array& array, const plait_parameter& parameter, plait_array& /*spare*/) {
    require(parameter.role != PLAIT_SCALAR, parameter, " is a scalar, not an array");
    return &array;
  }

  static const void* pointer_to(const View& view, const plait_parameter& parameter, plait_array& spare) {
    require(!view.is_const_ || parameter.role == PLAIT_INPUT || parameter.role == PLAIT_SCALAR, parameter,
            " is written, but its view is read-only");
    const int64_t* strides = view.strides_.empty() ? nullptr : view.strides_.data();
    const auto rank = static_cast<int32_t>(view.shape_.size());
    spare = {view.data_, PLAIT_CPU, 0, rank, view.type_code_, view.type_bits_, 1, view.shape_.data(), strides, 0};
    return pointer_to(spare, parameter, spare);
  }

  template <detail::Number T>
  static const void* pointer_to(const T& value, const plait_parameter& parameter, plait_array& /*spare*/) {
    require(parameter.role == PLAIT_SCALAR, parameter, " is an array: pass a plait::View");
    const bool is_half =
        parameter.type_bits == 16 && (parameter.type_code == PLAIT_FLOAT || parameter.type_code == PLAIT_BFLOAT);
    require(
        parameter.type_bits == 8 * sizeof(T) && (is_half ? PLAIT_UINT : parameter.type_code) == detail::kTypeCode<T>,
        parameter, " has another type: cast to the declared one, which for a size is int64_t");
    return &value;
  }

  std::shared_ptr<const plait_kernel> handle_;
};

struct Options {
  std::string kernel = {};    // empty for the module's last
  std::string schedule = {};  // empty for the winner that tuning stored, or else auto
  std::string target = "host";
  int threads = 0;
  std::map<std::string, int64_t> sizes = {};
  std::map<std::string, std::variant<int64_t, double, bool>> bindings = {};
  std::string symbol = {};  // of emitted code; empty for the kernel's name
  int specialize = 0;       // how many shapes get code of their own, at their first call
};

// What Module::tune needs beyond the options, whose schedule names the params to search.
struct Search {
  std::string budget = "60s";  // a time, or a number of trials
  std::string strategy = "ranked";
  uint64_t seed = 1;
  std::vector<std::map<std::string, int64_t>> shapes = {};  // each adds to the options' sizes
  bool dynamic = false;
  std::map<std::string, std::string> inputs = {};  // .npy files; the rest are random
  std::map<std::string, int64_t> at_most = {};
  std::map<std::string, int64_t> at_least = {};
  plait_hooks hooks = {};
};

struct Tuning {
  std::string schedule;  // text that defines the winner as `tuned`
  std::string summary;
  std::string report;  // JSON
};

class Module {
 public:
  static Module load(const std::string& path) {
    return Module(detail::checked(plait_module_load, detail::c_text(path)));
  }
  static Module parse(const std::string& text) {
    return Module(detail::checked(plait_module_parse, detail::c_text(text), nullptr));
  }

  // This module with more definitions, such as a schedule.
  [[nodiscard]] Module extended(const std::string& text) const {
    Module larger(detail::checked(plait_module_clone, get()));
    detail::checked(plait_module_add, larger.handle_.get(), detail::c_text(text));
    return larger;
  }

  [[nodiscard]] Kernel compile(const Options& options = {}) const {
    return Kernel(detail::checked(plait_compile, context_for(options).get(), get(), config_for(options).get()));
  }

  [[nodiscard]] Tuning tune(const Options& options, const Search& search = {}) const {
    const detail::Owned<plait_config> config = config_for(options);
    const auto set = [&](const char* option, const std::string& value) {
      detail::checked(plait_config_set, config.get(), option, detail::c_text(value));
    };
    const auto listed = [](const std::map<std::string, int64_t>& numbers) {
      std::string text;
      for (const auto& [name, number] : numbers) text += name + "=" + std::to_string(number) + ",";
      return text;
    };
    set("budget", search.budget);
    set("strategy", search.strategy);
    set("seed", std::to_string(search.seed));
    set("dynamic", search.dynamic ? "true" : "false");
    set("at_most", listed(search.at_most));
    set("at_least", listed(search.at_least));
    for (const auto& shape : search.shapes) set("shape", listed(shape));
    for (const auto& [name, path] : search.inputs) set("input", name + "=" + path);
    const detail::Owned<plait_tuning> tuning(
        detail::checked(plait_tune, context_for(options).get(), get(), config.get(), &search.hooks), plait_tuning_free);
    const auto emit = [&](const char* form) { return detail::checked(plait_tuning_emit, tuning.get(), form); };
    return {emit("schedule"), emit("summary"), emit("report")};
  }

  [[nodiscard]] const plait_module* get() const { return handle_.get(); }

 private:
  explicit Module(plait_module* handle) : handle_(handle, plait_module_free) {}

  static detail::Owned<plait_context> context_for(const Options& options) {
    return {detail::checked(plait_context_create, detail::c_text(options.target), options.threads), plait_context_free};
  }

  static detail::Owned<plait_config> config_for(const Options& options) {
    using detail::c_text;
    using detail::checked;
    detail::Owned<plait_config> config(checked(plait_config_create), plait_config_free);
    checked(plait_config_set, config.get(), "kernel", c_text(options.kernel));
    checked(plait_config_set, config.get(), "schedule", c_text(options.schedule));
    checked(plait_config_set, config.get(), "symbol", c_text(options.symbol));
    checked(plait_config_set, config.get(), "specialize", std::to_string(options.specialize).c_str());
    for (const auto& [name, size] : options.sizes) checked(plait_config_size, config.get(), c_text(name), size);
    for (const auto& [name, value] : options.bindings) {
      if (const auto* whole = std::get_if<int64_t>(&value))
        checked(plait_config_bind_int, config.get(), c_text(name), *whole);
      if (const auto* real = std::get_if<double>(&value))
        checked(plait_config_bind_float, config.get(), c_text(name), *real);
      if (const auto* truth = std::get_if<bool>(&value))
        checked(plait_config_bind_bool, config.get(), c_text(name), *truth);
    }
    return config;
  }

  std::shared_ptr<plait_module> handle_;
};

}  // namespace v0
}  // namespace plait
