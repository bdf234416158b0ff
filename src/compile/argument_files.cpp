#include "compile/argument_files.h"

#include <fmt/format.h>

#include "runtime/array_files.h"
#include "runtime/npy.h"

namespace plait {
namespace {

// An image's channels come last, unless only the first extent is a constant that can count them.
bool is_planar(const Buffer& array) {
  const auto counts_channels = [](const Expr& extent) { return extent.integer().value_or(5) <= 4; };
  return array.rank() == 3 && counts_channels(array.extents[0]) && !counts_channels(array.extents[2]);
}

template <typename Action>
auto naming_the_argument(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (Error& error) {
    error.message = name + ": " + error.message;
    throw;
  }
}

}  // namespace

Array read_input(const Algorithm& declared, const Parameter& parameter, const std::string& path,
                 std::vector<std::string>& notes) {
  WantedArray wanted{.scalar = parameter.scalar == Scalar::Index ? Scalar::I64 : declared.signature.type_of(parameter),
                     .rank = 0,
                     .name = parameter.name};
  const bool is_array = parameter.kind == Parameter::Kind::Array;
  if (is_array) {
    const Buffer buffer = declared.buffers.at(parameter.name).as_passed();
    wanted.rank = static_cast<int>(buffer.rank());
    wanted.planar = is_planar(buffer);
    if (wanted.rank == 3) wanted.channels = buffer.extents[wanted.planar ? 0 : 2].integer();
  }
  std::vector<std::string> own;
  Array array = naming_the_argument(parameter.name, [&] { return read_array(path, wanted, own); });
  if (!is_array && !array.shape().empty()) {
    throw Error(ErrorKind::Input, fmt::format("{} is {}, but the kernel takes one {}", parameter.name,
                                              array.type_name(), to_string(parameter.scalar)));
  }
  for (const std::string& note : own) notes.push_back(fmt::format("{} was {}", parameter.name, note));
  return array;
}

void write_output(const Buffer& declared, const Array& array, const std::string& path,
                  std::vector<std::string>& notes) {
  naming_the_argument(declared.name, [&] {
    if (is_image_path(path) && is_complex(array.scalar()))
      throw Error(ErrorKind::Input, "an image cannot hold complex numbers", {}, "write a .npy file");
    if (is_image_path(path)) return write_image(path, array, is_planar(declared));
    if (array.scalar() != Scalar::BF16) return write_npy(path, array);
    notes.push_back(declared.name + " is saved as f32, which holds every bf16 exactly, for NumPy has no bf16");
    write_npy(path, converted(array, Scalar::F32));
  });
}

}  // namespace plait
