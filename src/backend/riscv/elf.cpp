// A relocatable ELF object for RV64 with the lp64d calling convention. It needs only malloc and free.
#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "backend/riscv/steps.h"

namespace plait::riscv {
namespace {

static_assert(std::endian::native == std::endian::little, "structures are written as they lie in memory");

enum SectionNumber : uint8_t { kText = 1, kData, kRelocations, kSymbols, kStrings };
constexpr uint32_t kAttributesType = SHT_LOPROC + 3;

template <typename T>
std::string bytes_in(const std::vector<T>& list) {
  return {reinterpret_cast<const char*>(list.data()), list.size() * sizeof(T)};
}

// Tells linkers and disassemblers which extensions the code uses. Each part starts with its own length.
std::string attributes() {
  const auto sized = [](const std::string& part, size_t before) {
    return bytes_in(std::vector{static_cast<uint32_t>(before + 4 + part.size())}) + part;
  };
  const std::string architecture = std::string("\5rv64i2p1_m2p0_f2p2_d2p2_zicsr2p0") + '\0';
  return "A" + sized(std::string("riscv") + '\0' + '\1' + sized(architecture, 1), 0);
}

class ElfWriter {
 public:
  ObjectFile run(const Function& function, const Code& code, const std::string& symbol) {
    // Local symbols must come first. The second instruction of a pair finds its target through a label on the first.
    const uint32_t data = add_symbol("", STB_LOCAL, STT_SECTION, kData);
    for (const auto& [offset, target, addend] : code.relocations) {
      if (target != Opcode::DataAddress) continue;
      const uint32_t label = add_symbol(fmt::format(".Lpair{}", symbols_.size()), STB_LOCAL, STT_NOTYPE, kText, offset);
      add_relocation(offset, data, R_RISCV_PCREL_HI20, addend);
      add_relocation(offset + 4, label, R_RISCV_PCREL_LO12_I, 0);
    }
    const uint32_t first_global = add_symbol(symbol, STB_GLOBAL, STT_FUNC, kText);
    symbols_.back().st_size = code.bytes();
    for (const Opcode callee : {Opcode::Malloc, Opcode::Free}) {
      uint32_t number = 0;
      for (const Relocation& call : code.relocations) {
        if (call.target != callee) continue;
        if (number == 0) number = add_symbol(callee == Opcode::Malloc ? "malloc" : "free", STB_GLOBAL, STT_NOTYPE, 0);
        add_relocation(call.offset, number, R_RISCV_CALL_PLT, 0);
      }
    }
    std::ranges::sort(relocations_, {}, &Elf64_Rela::r_offset);

    add_section(".text", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC | SHF_EXECINSTR}, bytes_in(code.words));
    add_section(".rodata", {.sh_type = SHT_PROGBITS, .sh_flags = SHF_ALLOC}, function.data);
    add_section(".rela.text",
                {.sh_type = SHT_RELA, .sh_link = kSymbols, .sh_info = kText, .sh_entsize = sizeof(Elf64_Rela)},
                bytes_in(relocations_));
    add_section(".symtab",
                {.sh_type = SHT_SYMTAB, .sh_link = kStrings, .sh_info = first_global, .sh_entsize = sizeof(Elf64_Sym)},
                bytes_in(symbols_));
    for (const char* name : {".strtab", ".riscv.attributes", ".note.GNU-stack"}) name_offset(name);
    add_section(".strtab", {.sh_type = SHT_STRTAB}, strings_);
    add_section(".riscv.attributes", {.sh_type = kAttributesType}, attributes());
    add_section(".note.GNU-stack", {.sh_type = SHT_PROGBITS}, "");
    return {header() + body_ + bytes_in(sections_), contents()};
  }

 private:
  uint32_t name_offset(const std::string& name) {
    const auto [known, is_new] = offsets_.try_emplace(name, strings_.size());
    if (is_new) strings_ += name + '\0';
    return known->second;
  }

  uint32_t add_symbol(const std::string& name, int binding, int type, uint16_t section, uint64_t offset = 0) {
    symbols_.push_back({name_offset(name), static_cast<uint8_t>(ELF64_ST_INFO(binding, type)), 0, section, offset});
    return static_cast<uint32_t>(symbols_.size() - 1);
  }

  void add_relocation(uint64_t offset, uint32_t symbol, uint32_t type, int64_t addend) {
    relocations_.push_back({offset, ELF64_R_INFO(symbol, type), addend});
  }

  void add_section(const std::string& name, Elf64_Shdr section, const std::string& bytes) {
    section.sh_name = name_offset(name);
    section.sh_offset = sizeof(Elf64_Ehdr) + body_.size();
    section.sh_size = bytes.size();
    section.sh_addralign = 8;
    sections_.push_back(section);
    body_ += bytes + std::string(-bytes.size() % 8, '\0');
  }

  [[nodiscard]] std::string header() const {
    return bytes_in<Elf64_Ehdr>({{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                                  .e_type = ET_REL,
                                  .e_machine = EM_RISCV,
                                  .e_version = EV_CURRENT,
                                  .e_shoff = sizeof(Elf64_Ehdr) + body_.size(),
                                  .e_flags = EF_RISCV_FLOAT_ABI_DOUBLE,
                                  .e_ehsize = sizeof(Elf64_Ehdr),
                                  .e_shentsize = sizeof(Elf64_Shdr),
                                  .e_shnum = static_cast<uint16_t>(sections_.size()),
                                  .e_shstrndx = kStrings}});
  }

  [[nodiscard]] std::string contents() const {
    std::string text;
    for (const Elf64_Shdr& section : std::span(sections_).subspan(1))
      text += fmt::format("section {:<18} {:6} bytes\n", &strings_[section.sh_name], section.sh_size);
    for (const Elf64_Sym& symbol : std::span(symbols_).subspan(sections_[kSymbols].sh_info))
      text += fmt::format("{} {}\n", symbol.st_shndx == 0 ? "needs" : "defines", &strings_[symbol.st_name]);
    for (const Elf64_Rela& each : relocations_) {
      const uint32_t type = ELF64_R_TYPE(each.r_info);
      const std::string name = &strings_[symbols_[ELF64_R_SYM(each.r_info)].st_name];
      text += fmt::format("at {:#x}: R_RISCV_{}\n", each.r_offset,
                          type == R_RISCV_PCREL_HI20 ? fmt::format("PCREL_HI20 .rodata + {}", each.r_addend)
                          : type == R_RISCV_CALL_PLT ? "CALL_PLT " + name
                                                     : "PCREL_LO12_I " + name);
    }
    return text;
  }

  std::string strings_ = std::string(1, '\0');
  std::unordered_map<std::string, uint32_t> offsets_ = {{"", 0}};
  std::vector<Elf64_Sym> symbols_ = std::vector<Elf64_Sym>(1);
  std::vector<Elf64_Rela> relocations_;
  std::vector<Elf64_Shdr> sections_ = std::vector<Elf64_Shdr>(1);
  std::string body_;
};

}  // namespace

ObjectFile write_elf(const Function& function, const Code& code, const std::string& symbol) {
  return ElfWriter().run(function, code, symbol);
}

}  // namespace plait::riscv
