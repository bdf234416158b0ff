// The host's side written down, for programs that launch the kernels without Plait.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backend/gpu/host.h"
#include "ir/print.h"
#include "support/json.h"

namespace plait {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr size_t kMostLaunches = 1 << 16;
// Made-up addresses are this far apart, so that no two arrays overlap.
constexpr int kAddressBits = 52;

[[noreturn]] void refuse(const std::string& why) {
  throw Error(ErrorKind::Input, "the launches cannot be listed: " + why, {},
              "give every size with --size; --ir final shows the host's code in any case");
}

struct Record {
  const GpuProgram& program;
  const std::string& symbol;
  Json::List scratch;
  Json::List launches;
};

class Recorder final : public Device {
 public:
  explicit Recorder(Record& record) : record_(record) {}

  uint64_t allocate(int64_t bytes) override {
    record_.scratch.emplace_back(bytes);
    return record_.scratch.size();
  }
  void release(uint64_t /*buffer*/) noexcept override {}
  void write(uint64_t /*buffer*/, const void* /*from*/, int64_t /*bytes*/) override {}
  void clear(uint64_t buffer, int64_t /*bytes*/) override { flags_ = buffer; }
  void read(uint64_t buffer, int64_t /*offset*/, void* /*to*/, int64_t /*bytes*/) override {
    if (buffer != flags_) refuse("they depend on data");
  }

  void launch(const DeviceLaunch& launch) override {
    if (record_.launches.size() == kMostLaunches) refuse("there are too many");
    Json::List arguments;
    for (const DeviceLaunch::Argument& argument : launch.arguments) {
      const std::string& name = record_.program.kernels[launch.kernel].parameters[arguments.size()].name;
      const std::vector<Parameter>& parameters = record_.program.host.signature.parameters;
      const auto bits = static_cast<int64_t>(argument.bits);
      const auto own = std::ranges::find(parameters, name, &Parameter::name);
      const bool is_given = argument.is_buffer ? bits >> kAddressBits != 0 : own != parameters.end();
      arguments.emplace_back(is_given             ? Json::Object{{"parameter", name}}
                             : argument.is_buffer ? Json::Object{{"scratch", bits - 1}}
                                                  : Json::Object{{"value", bits}});
    }
    const auto* middle = launch.extents.begin() + kThreadX;
    record_.launches.emplace_back(Json::Object{{"kernel", kernel_name(record_.symbol, launch.kernel)},
                                               {"grid", Json::List(launch.extents.begin(), middle)},
                                               {"block", Json::List(middle, launch.extents.end())},
                                               {"shared_bytes", launch.shared_bytes},
                                               {"arguments", arguments}});
  }

 private:
  Record& record_;
  uint64_t flags_ = 0;  // where the last kernel noted its failed checks
};

class RecordedCode final : public DeviceCode {
 public:
  explicit RecordedCode(Record& record) : record_(record) {}
  [[nodiscard]] int32_t memory_type() const override { return kCudaMemory; }
  [[nodiscard]] std::unique_ptr<Device> open(int32_t /*number*/) const override {
    return std::make_unique<Recorder>(record_);
  }

 private:
  Record& record_;
};

bool steers_host(const GpuProgram& program, const Parameter& parameter) {
  const auto uses = [&](const Expr& e) { return mentions(e, variable(parameter.name, parameter.scalar)); };
  bool found = std::ranges::any_of(program.kernels,
                                   [&](const auto& kernel) { return std::ranges::any_of(kernel.extents, uses); });
  walk(program.host.body,
       [&](const Stmt& stmt) { for_each_expr(stmt, [&](const Expr& e) { found = found || uses(e); }); });
  return found;
}

}  // namespace

std::string launch_list(const GpuProgram& program, const std::string& symbol) {
  const Signature& signature = program.host.signature;
  const size_t count = signature.parameters.size();
  std::vector<std::vector<int64_t>> shapes(count);
  std::vector<plait_array> arrays(count);
  std::vector<int64_t> scalars(count);
  std::vector<void*> arguments;
  Json::List parameters;
  for (const Size& size : signature.sizes) {
    if (!size.value.is(Op::Const)) refuse(size.name + " is not known");
  }
  for (const Parameter& parameter : signature.parameters) {
    const size_t i = arguments.size();
    Json::Object described = {{"name", parameter.name}, {"type", std::string(to_string(parameter.scalar))}};
    if (parameter.kind == Parameter::Kind::Array) {
      const Buffer array = program.host.buffers.at(parameter.name).as_passed();
      for (const Expr& extent : array.extents) shapes[i].push_back(extent->value);
      arrays[i] = {reinterpret_cast<void*>((i + 1) << kAddressBits),
                   kCudaMemory,
                   0,
                   static_cast<int32_t>(array.rank()),
                   static_cast<uint8_t>(type_code_of(array.scalar)),
                   static_cast<uint8_t>(bits_of(array.scalar)),
                   1,
                   shapes[i].data()};
      described.insert(described.end(), {{"shape", Json::list(shapes[i])},
                                         {"read", array.kind != BufferKind::Output},
                                         {"written", array.is_mutable()}});
    } else if (parameter.kind == Parameter::Kind::Size) {
      scalars[i] = std::ranges::find(signature.sizes, parameter.name, &Size::name)->value->value;
    } else if (steers_host(program, parameter)) {
      refuse("they depend on " + parameter.name);
    }
    arguments.push_back(parameter.kind == Parameter::Kind::Array ? static_cast<void*>(&arrays[i]) : &scalars[i]);
    parameters.emplace_back(described);
  }
  Record record{program, symbol};
  double seconds = 0;
  if (plait_error error{}; run_on_device(program, RecordedCode(record), arguments.data(), &error, seconds) != PLAIT_OK)
    refuse(error.message);
  return json_text(Json::Object{{"version", kFormatVersion},
                                {"parameters", parameters},
                                {"scratch_bytes", record.scratch},
                                {"launches", record.launches}},
                   true) +
         "\n";
}

std::string describe_launches(const GpuProgram& program, const std::string& symbol) {
  Nest host = program.host;
  host.entry.clear();
  std::string text = "The host runs this, launching the kernels below in the order of the text:\n" + to_string(host);
  for (const GpuKernel& kernel : program.kernels) {
    std::vector<std::string> extents;
    for (const Expr& extent : kernel.extents) extents.push_back(to_string(extent));
    std::vector<std::string> names;
    for (const GpuKernel::Parameter& parameter : kernel.parameters) names.push_back(plain_name(parameter.name));
    text += fmt::format("{}({}): grid ({}), block ({}), {} shared bytes\n",
                        kernel_name(symbol, &kernel - program.kernels.data()), fmt::join(names, ", "),
                        fmt::join(std::span(extents).first(kThreadX), ", "),
                        fmt::join(std::span(extents).subspan(kThreadX), ", "), to_string(kernel.shared_bytes));
    for (const GpuKernel::SharedBuffer& tile : kernel.shared)
      text += fmt::format("  the shared tile {} has {} bytes\n", plain_name(tile.name), to_string(tile.size));
  }
  // A check's message quotes the source, and NVIDIA's assembler refuses all but ASCII, even in a comment.
  std::ranges::replace_if(text, [](unsigned char c) { return c != '\n' && (c < ' ' || c > '~'); }, '?');
  return text + "Every parameter has 64 bits. Strides count cells.\n";
}

}  // namespace plait
