#include "runtime/archives.h"

#include <fmt/format.h>
#include <llvm/ADT/StringRef.h>
#include <llvm/Support/Endian.h>
#include <zip.h>

#include <cstring>
#include <memory>

#include "runtime/npy.h"
#include "support/error.h"
#include "support/json.h"

namespace plait {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr size_t kPieceBytes = size_t{1} << 20;

[[noreturn]] void damaged_archive(std::string_view format, std::string_view cause) {
  throw Error(ErrorKind::Input, fmt::format("the {} archive is damaged: {}", format, cause), {},
              "copy or save it again");
}

}  // namespace

bool is_npz(std::string_view bytes) { return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6"); }

Array parse_npz(std::string_view bytes, const ChooseArray& choose, bool takes_bf16) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> zip(zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!zip) {
    zip_source_free(source);
    damaged_archive(".npz", "its list of contents is missing, as when a file is cut off");
  }
  std::vector<std::string> names;
  std::vector<zip_stat_t> members;
  for (zip_stat_t member; zip_stat_index(zip.get(), members.empty() ? 0 : members.back().index + 1, 0, &member) == 0;) {
    llvm::StringRef name = member.name;
    if (!name.consume_back(".npy"))
      throw Error(ErrorKind::Input, fmt::format("this zip archive is no .npz, for it holds {}", member.name), {},
                  "save arrays with numpy.savez, and PyTorch's tensors with safetensors.torch.save_file");
    names.push_back(name.str());
    members.push_back(member);
  }
  const zip_stat_t& member = members.at(choose(names));
  if (member.size > physical_memory() / 2)
    throw Error(ErrorKind::Limit, fmt::format("{} would take more than half of this machine's memory", member.name));
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(zip.get(), member.index, 0), zip_fclose);
  if (!file) damaged_archive(".npz", zip_strerror(zip.get()));
  // The size is only a claim, and the checksum is tested by the read that finds the end.
  std::string contents;
  std::string piece(kPieceBytes, '\0');
  for (zip_int64_t got = 0; (got = zip_fread(file.get(), piece.data(), piece.size())) != 0;) {
    if (got < 0) damaged_archive(".npz", zip_file_strerror(file.get()));
    if (contents.append(piece, 0, got).size() > member.size) damaged_archive(".npz", "an array is longer than it says");
  }
  return parse_npy(contents, takes_bf16);
}

// The header's length is far below 2^32, so these bytes are in no text.
bool is_safetensors(std::string_view bytes) {
  return bytes.size() > kLengthBytes && bytes.substr(4).starts_with(std::string_view("\0\0\0\0{", 5));
}

Array parse_safetensors(std::string_view bytes, const ChooseArray& choose) {
  const uint64_t length = llvm::support::endian::read64le(bytes.data());
  if (length > bytes.size() - kLengthBytes) damaged_archive(".safetensors", "it is cut off");
  const Json header = parse_json(bytes.substr(kLengthBytes, length));
  const std::string_view data = bytes.substr(kLengthBytes + length);
  std::vector<std::string> names;
  for (const auto& [name, entry] : header.fields()) {
    if (name != "__metadata__") names.push_back(name);
  }
  const Json& entry = header[names.at(choose(names))];
  const auto scalar = scalar_named(llvm::StringRef(entry["dtype"].text()).lower());
  if (!scalar)
    throw Error(ErrorKind::Input, fmt::format("the dtype {:.20} is not supported", json_text(entry["dtype"])), {},
                "save it as a bool, an integer, or a float of 16 bits or more");
  const auto numbers = [&](const char* field) {
    std::vector<int64_t> values;
    if (!entry[field].is<Json::List>()) damaged_archive(".safetensors", fmt::format("an array has no {}", field));
    for (const Json& value : entry[field].items())
      values.push_back(value.is<int64_t>() ? std::get<int64_t>(value.value) : -1);
    return values;
  };
  const std::vector<int64_t> ends = numbers("data_offsets");
  const size_t size = checked_bytes(*scalar, numbers("shape"));
  if (ends.size() != 2 || ends[0] < 0 || static_cast<size_t>(ends[1]) != ends[0] + size)
    damaged_archive(".safetensors", "an array's offsets do not fit its shape");
  if (ends[1] > std::ssize(data)) damaged_archive(".safetensors", "it is cut off");
  Array array(*scalar, numbers("shape"));
  data.copy(reinterpret_cast<char*>(array.data()), size, ends[0]);
  for (int64_t i = 0; *scalar == Scalar::Bool && i < array.count(); ++i) array.set(i, array.get(i) != 0 ? 1 : 0);
  return array;
}

}  // namespace plait
