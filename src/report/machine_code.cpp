#include "report/machine_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <string_view>

#include "backend/llvm/assemble.h"

namespace plait {
namespace {

using Text = std::string_view;
using Texts = std::initializer_list<Text>;

bool has(Text text, Text part) { return text.find(part) != Text::npos; }
bool has_any(Text text, Texts parts) {
  return std::ranges::any_of(parts, [&](Text part) { return has(text, part); });
}
bool starts_with_any(Text text, Texts starts) {
  return std::ranges::any_of(starts, [&](Text start) { return text.starts_with(start); });
}

// The letters, digits and underscores that follow `marker`.
std::string word_after(Text text, Text marker) {
  if (!has(text, marker)) return "";
  text.remove_prefix(text.find(marker) + marker.size());
  return {text.begin(), std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; })};
}

int number_in(Text digits) {
  int number = -1;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  return number;
}

struct Instruction {
  Text name;
  Text operands;
  bool loads = false;
  bool stores = false;
  bool is_vector = false;  // it names a vector register, if only for one lane
  bool is_masked = false;
  Text kind = "other";
};

// The same name for each width of a register: ax for rax, eax and al; r8 for r8d.
std::string x86_register(std::string name) {
  if (name[0] == 'r' && number_in(Text(name).substr(1)) >= 0)
    return fmt::format("r{}", number_in(Text(name).substr(1)));
  if (name.size() == 3) return name.back() == 'l' ? name.substr(0, 2) : name.substr(1);
  return name.back() == 'l' || name.back() == 'h' ? name.substr(0, 1) + "x" : name;
}

void read_x86(Instruction& it, CodeCounts& counts) {
  for (Text rest = it.operands; has(rest, "%"); rest.remove_prefix(rest.find('%') + 1)) {
    const std::string name = word_after(rest, "%");
    if (has(name, "mm")) {
      it.is_vector = true;
      counts.vector_registers.insert(number_in(Text(name).substr(3)));
    } else if (name.size() > 1 && name[0] != 'k' && name != "rip" && name != "rsp") {
      counts.general_registers.insert(x86_register(name));
    }
  }
  const Text name = it.name;
  it.is_masked = has(it.operands, "{%k") || has(name, "maskmov");
  const bool touches = has(it.operands, "(") && !starts_with_any(name, {"lea", "nop", "prefetch"});
  const bool ends_in_memory =
      touches && !has(it.operands.substr(it.operands.rfind(')')), ",") &&
      !starts_with_any(name, {"cmpq", "cmpl", "cmpw", "cmpb", "test", "idiv", "div", "imul", "mul"});
  it.stores = ends_in_memory || name.starts_with("push");
  it.loads = name == "popq" ||
             (touches && (!ends_in_memory || !(it.is_vector || starts_with_any(name, {"mov", "kmov", "set"}))));
  it.kind = has(name, "gather")                                                                            ? "gather"
            : has(name, "scatter")                                                                         ? "scatter"
            : name.starts_with("prefetch")                                                                 ? "prefetch"
            : starts_with_any(name, {"j", "call", "ret"})                                                  ? "branch"
            : has_any(name, {"div", "sqrt"})                                                               ? "divide"
            : starts_with_any(name, {"vfm", "vfnm"})                                                       ? "fma"
            : has_any(name, {"shuf", "perm", "unpck", "align", "insr", "insert", "extr", "blend", "pack"}) ? "shuffle"
            : starts_with_any(name, {"mov", "push", "popq"}) || has_any(name, {"vmov", "maskmov", "kmov", "broadcast"})
                ? "move"
            : it.is_vector ? "vector"
                           : "integer";
}

void read_aarch64(Instruction& it, CodeCounts& counts) {
  const std::string spaced = fmt::format(" {}", it.operands);
  for (size_t at = 0; at + 2 < spaced.size(); ++at) {
    const int number = has(" [{", Text(spaced).substr(at, 1)) ? number_in(Text(spaced).substr(at + 2)) : -1;
    if (number < 0) continue;
    const Text bank = Text(spaced).substr(at + 1, 1);
    if (has("xw", bank)) counts.general_registers.insert(std::to_string(number));
    if (!has("vqdshb", bank)) continue;
    counts.vector_registers.insert(number);
    it.is_vector = true;
  }
  const Text name = it.name;
  it.loads = name.starts_with("ld");
  it.stores = name.starts_with("st");
  it.kind =
      name == "prfm" || name == "prfum" ? "prefetch"
      : name == "b" || name == "bl" || name == "br" || starts_with_any(name, {"b.", "blr", "cb", "tbz", "tbnz", "ret"})
          ? "branch"
      : has_any(name, {"div", "sqrt"})                                                ? "divide"
      : starts_with_any(name, {"fmla", "fmls", "fmadd", "fmsub", "fnmadd", "fnmsub"}) ? "fma"
      : starts_with_any(name, {"zip", "uzp", "trn", "tbl", "ext", "ins"})             ? "shuffle"
      : it.loads || it.stores || starts_with_any(name, {"mov", "fmov", "dup"})        ? "move"
      : it.is_vector                                                                  ? "vector"
                                                                                      : "integer";
}

class Reader {
 public:
  explicit Reader(const Target& target) : is_x86_(target.triple.starts_with("x86")) {}

  void read(Text line) {
    const Text comment_mark = is_x86_ ? "#" : "//";
    const Text comment = line.substr(std::min(line.find(comment_mark), line.size()));
    const Text code = line.substr(0, line.size() - comment.size());
    if (code.starts_with("\t.type\t") && has(code, "function")) {
      std::erase(functions_.emplace_back(MachineFunction{std::string(code.substr(7, code.rfind(',') - 7))}).name, '"');
    } else if (line.starts_with(".Lfunc_end")) {
      start_block(true);
    } else if (code.starts_with(".LBB") || has(comment, " %bb.")) {
      Block& block = start_block(false);
      block.label = word_after(code, ".L");
      block.name = word_after(code.empty() ? comment.substr(comment.find(':')) : comment, " %");
    } else if (code.size() > 1 && code[0] == '\t' && std::isalpha(static_cast<unsigned char>(code[1])) != 0 &&
               !blocks_.empty()) {
      count(code.substr(1), comment, blocks_.back().counts);
    }
    if (has(comment, "in Loop: Header=")) blocks_.back().header = word_after(comment, "Header=");
    if (has(comment, "This Inner Loop Header")) blocks_.back().starts_inner_loop = true;
    marked_.append(line).append("\n");
  }

  std::vector<MachineFunction> finish(const Target& target) {
    const std::map<std::string, int64_t> offsets = symbol_offsets(marked_, target);
    for (const Block& block : blocks_) {
      if (block.starts_inner_loop) functions_[block.function].loops.push_back({block.label, block.name});
    }
    for (size_t i = 0; i < blocks_.size(); ++i) {
      Block& block = blocks_[i];
      if (block.is_end) continue;
      block.counts.bytes = offsets.at(mark(i + 1)) - offsets.at(mark(i));
      MachineFunction& function = functions_[block.function];
      function.counts.add(block.counts);
      const auto loop =
          std::ranges::find(function.loops, block.starts_inner_loop ? block.label : block.header, &MachineLoop::label);
      if (loop != function.loops.end()) loop->counts.add(block.counts);
    }
    return std::move(functions_);
  }

 private:
  struct Block {
    size_t function = 0;
    bool is_end = false;
    bool starts_inner_loop = false;
    std::string label;
    std::string name;
    std::string header;  // of the innermost loop that it is in
    CodeCounts counts;
  };

  static std::string mark(size_t block) { return fmt::format("block.{}.start", block); }

  Block& start_block(bool is_end) {
    marked_ += mark(blocks_.size()) + ":\n";
    return blocks_.emplace_back(Block{functions_.size() - 1, is_end});
  }

  void count(Text code, Text comment, CodeCounts& counts) const {
    if (code.starts_with("lock")) code.remove_prefix(std::min(code.find_first_not_of("\t ", 4), code.size()));
    const size_t end = std::min(code.find_first_of("\t "), code.size());
    Instruction it{code.substr(0, end), code.substr(std::min(end + 1, code.size()))};
    (is_x86_ ? read_x86 : read_aarch64)(it, counts);
    ++counts.instructions;
    if (it.kind != "move" || (!it.loads && !it.stores)) ++counts.mix[std::string(it.kind)];
    if (it.loads) ++counts.mix["load"];
    if (it.stores) ++counts.mix["store"];
    if (it.is_masked) ++counts.mix["masked"];
    for (const auto& [word, all, vectors] : {std::tuple("Spill", &counts.spills, &counts.vector_spills),
                                             std::tuple("Reload", &counts.reloads, &counts.vector_reloads)}) {
      if (!has(comment, word)) continue;
      ++*all;
      if (it.is_vector) ++*vectors;
    }
  }

  bool is_x86_;
  std::string marked_;  // the text so far, with a symbol at the start of each block
  std::vector<MachineFunction> functions_;
  std::vector<Block> blocks_;
};

}  // namespace

void CodeCounts::add(const CodeCounts& other) {
  for (int64_t CodeCounts::* const field :
       {&CodeCounts::bytes, &CodeCounts::instructions, &CodeCounts::spills, &CodeCounts::reloads,
        &CodeCounts::vector_spills, &CodeCounts::vector_reloads})
    this->*field += other.*field;
  vector_registers.insert(other.vector_registers.begin(), other.vector_registers.end());
  general_registers.insert(other.general_registers.begin(), other.general_registers.end());
  for (const auto& [kind, count] : other.mix) mix[kind] += count;
}

std::vector<MachineFunction> read_machine_code(const std::string& assembly, const Target& target) {
  Reader reader(target);
  for (size_t start = 0; start < assembly.size();) {
    const size_t end = std::min(assembly.find('\n', start), assembly.size());
    reader.read(Text(assembly).substr(start, end - start));
    start = end + 1;
  }
  return reader.finish(target);
}

}  // namespace plait
