#include "compile/fingerprint.h"

#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <set>
#include <span>

#include "backend/llvm/identity.h"
#include "ir/index.h"

namespace plait {
namespace {

// Every part is framed, so that different parts never spell the same text.
class Fingerprint {
 public:
  template <typename... Parts>
  void add(const Parts&... parts) {
    (add_one(parts), ...);
  }
  [[nodiscard]] std::string digest() const { return blake3_hex(text_); }

 private:
  template <typename Number>
    requires std::is_arithmetic_v<Number> || std::is_enum_v<Number>
  void add_one(Number number) {
    if constexpr (std::is_enum_v<Number>) {
      add_one(static_cast<int>(number));
    } else {
      fmt::format_to(std::back_inserter(text_), "{} ", number);
    }
  }
  template <typename Items>
    requires std::ranges::sized_range<Items>
  void add_one(const Items& items) {
    add_one(items.size());
    for (const auto& item : items) add_one(item);
  }
  template <typename First, typename Second>
  void add_one(const std::pair<First, Second>& pair) {
    add(pair.first, pair.second);
  }
  void add_one(const std::string& word) { fmt::format_to(std::back_inserter(text_), "{}:{}", word.size(), word); }
  void add_one(const Expr& e) { add_one(e ? e->hash : 0); }
  void add_one(unsigned __int128 hash) { add(static_cast<uint64_t>(hash), static_cast<uint64_t>(hash >> 64)); }
  void add_one(const Range& r) { add(r.var, r.lo, r.hi, r.reversed); }
  void add_one(const Parameter& p) { add(p.name, p.kind, p.scalar); }
  // What release 0.1 lacked counts only where it is used, so that its records are still found.
  void add_one(const Size& s) {
    add(s.name, s.value, s.parameter, s.dimension);
    if (s.factor != 1 || s.offset != 0) add(s.factor, s.offset);
  }
  void add_one(const Requirement& r) { add(r.condition, r.loops); }
  void add_one(const Instance& i) { add(i.name, i.kernel, i.arrays, i.sizes, i.depth); }
  void add_one(const Buffer& b) {
    add(b.name, b.scalar, b.kind, b.leading, b.dimensions, b.extents, b.table, b.defined_where, b.source);
    if (b.is_known_ahead) add(true);
  }
  void add_one(const Statement& s) {
    add(s.stage, s.order, s.loops, s.outer, s.pure, s.derived, s.condition, s.buffer, s.indices, s.value, s.is_start,
        s.combine.value_or(Op::Const), s.reorderable, s.is_relaxed, s.helper);
  }
  void add_one(const Directive& d) { add(d.instance, d.stage, call_text(d)); }
  void add_one(const Variant& v) { add(v.condition, v.directives); }

  std::string text_;
};

// Code that checks an index as it runs quotes the read and its line.
std::set<std::string> quoted_places(const Algorithm& algorithm) {
  const bool has_data_bounds = std::ranges::any_of(
      algorithm.statements, [](const Statement& statement) { return !is_affine(inside(statement.loops)); });
  std::set<std::string> places;
  for (const auto& [read, place] : algorithm.places) {
    const auto array = algorithm.buffers.find(read->name);
    const bool is_plain = !has_data_bounds && array != algorithm.buffers.end() &&
                          std::ranges::all_of(indices_of(read), is_affine) &&
                          std::ranges::all_of(array->second.extents, is_affine);
    if (!is_plain) places.insert(fmt::format("{} {}", place.line(), place.text()));
  }
  return places;
}

std::string build_id_among(const char* notes, size_t size) {
  const auto padded = [](size_t bytes) { return (bytes + 3) & ~size_t{3}; };
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
    const size_t body = at + sizeof(note) + padded(note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID) return blake3_hex({notes + body, note.n_descsz});
    at = body + padded(note.n_descsz);
  }
  return "";
}

int find_own_build_id(dl_phdr_info* object, size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const auto own = reinterpret_cast<uintptr_t>(&find_own_build_id) - object->dlpi_addr;
  const auto holds_this = [&](const auto& part) { return part.p_type == PT_LOAD && own - part.p_vaddr < part.p_memsz; };
  if (std::ranges::none_of(segments, holds_this)) return 0;
  auto& id = *static_cast<std::string*>(result);
  for (const auto& part : segments) {
    if (part.p_type == PT_NOTE && id.empty())
      id = build_id_among(reinterpret_cast<const char*>(object->dlpi_addr + part.p_vaddr), part.p_memsz);
  }
  return 1;
}

}  // namespace

std::string fingerprint_of(const Algorithm& algorithm) {
  const Signature& signature = algorithm.signature;
  Fingerprint print;
  print.add(signature.name, signature.parameters, signature.sizes, signature.requirements, algorithm.buffers,
            algorithm.statements, algorithm.instances, algorithm.exact);
  return print.digest();
}

std::string fingerprint_of(const Target& target) {
  auto facts = target.facts();
  facts.erase("threads");
  Fingerprint print;
  print.add(facts, target.triple, target.cpu, target.fma_units, target.masked_bytes, target.registers);
  // Keys for the host hold its processor already.
  if (!target.level.empty() && target.cpu != "host" && !target.features.empty()) print.add(target.feature_list());
  if (!target.gpu.model.empty()) print.add(target.gpu.model);
  return fmt::format("{}-{:.12}", target.name, print.digest());
}

std::string code_key(const Algorithm& algorithm, const std::vector<Variant>* variants, const Target& target,
                     const LowerOptions& options) {
  Fingerprint print;
  print.add(build_id(), loaded_llvm_version(), host_processor(), fingerprint_of(target), target.threads,
            options.sanitize, options.measure, options.half, options.stop_after, fingerprint_of(algorithm),
            quoted_places(algorithm));
  for (const Requirement& requirement : algorithm.signature.requirements) print.add(requirement.message);
  if (variants != nullptr) print.add(*variants);
  return print.digest();
}

std::string module_key(const std::string& module, const Target& target) {
  Fingerprint print;
  print.add(build_id(), loaded_llvm_version(), host_processor(), fingerprint_of(target), module);
  return print.digest();
}

const std::string& build_id() {
  static const std::string kId = [] {
    std::string id;
    ::dl_iterate_phdr(find_own_build_id, &id);
    return id;
  }();
  return kId;
}

}  // namespace plait
