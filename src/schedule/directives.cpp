#include "schedule/directives.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/index.h"

namespace plait {
namespace {

namespace d = directives;

// scripts/generate-directives reads this table, and makes each comment in it a heading of the sheet.
constexpr std::array kTable = std::to_array<DirectiveInfo>({
    // Kernel
    {"normalize", "n?", "on the kernel's name, first: bring it to its normal form, with n copies of shared totals",
     d::normalize},
    {"group", "like?", "start a group, which is compiled alone; like names a stage of an equal group to run as",
     d::group},
    // Loops
    {"split", "i, outer, inner, n, tail?", "cut a loop into tiles of n; tail is guard, shift_inwards or round_up",
     d::split},
    {"tile", "i, j, io, jo, ii, ji, ni, nj, tail?", "split two loops, and order them io, jo, ii, ji", d::tile},
    {"fuse", "outer, inner, fused", "make two adjacent loops one", d::fuse},
    {"reorder", "loop...", "put the named loops in this order, outermost first", d::reorder},
    {"skew", "j, i, n", "make j count j + n * i", d::skew},
    {"reverse", "i", "run a loop backwards", d::reverse},
    {"isolate", "i, at, side", "run i in three parts, counted by side: below the outer loop at, equal to it, and above",
     d::isolate},
    // Statements
    {"fission", "i", "give the stage its own copy of loop i and those inside it", d::fission},
    {"compute_with", "stage, i", "join the loops of an earlier stage, down to its loop i", d::compute_with},
    {"shift", "i, n", "run this stage alone n iterations later", d::shift},
    {"sink", "stage, i", "move into a neighbour's loop i, as one more iteration after its last or before its first",
     d::sink},
    // Execution
    {"vectorize", "i, n?", "run a loop, or tiles of n of it, in SIMD lanes", d::vectorize},
    {"unroll", "i, n?", "copy the body of a loop, or of tiles of n of it", d::unroll},
    {"parallel", "i, test?", "run a loop on a CPU's threads; with if_apart, only if its ragged rows do not overlap",
     d::parallel},
    {"pipeline", "i, depth", "read depth - 1 iterations ahead", d::pipeline},
    {"prefetch", "array, i, distance", "hint to a CPU at what a later iteration touches", d::prefetch},
    // Placement
    {"inline", "", "compute a let wherever it is read", d::inline_let},
    {"compute_root", "", "compute a let outside all loops", d::compute_root},
    {"compute_at", "stage, i", "compute a let inside a reader's loop, or an epilogue inside its producer's",
     d::compute_at},
    {"store_root", "", "store a let or var outside all loops", d::store_root},
    {"store_at", "stage, i", "store a let or var inside a loop; outside its compute level, it slides", d::store_at},
    {"hoist_storage", "stage, i", "allocate once inside this loop, without sliding", d::hoist_storage},
    // Storage
    {"store_in", "memory", "keep it in register, stack, heap or, on a GPU, shared", d::store_in},
    {"fold_storage", "dim, n", "keep a ring of n along a dimension", d::fold_storage},
    {"split_storage", "dim, outer, inner, n", "store a dimension in tiles of n", d::split_storage},
    {"reorder_storage", "dim...", "store the named dimensions in this order, outermost first", d::reorder_storage},
    {"align_storage", "dim, n", "round an extent up to a multiple of n", d::align_storage},
    // Copies
    {"cache_read", "array, name, i, along?",
     "copy what one iteration of i reads, or only the reads that move along a loop", d::cache_read},
    {"cache_write", "name, i", "build what one iteration of i writes in a copy", d::cache_write},
    {"clone_in", "stage, name", "give a reader its own copy of this let", d::clone_in},
    // Reductions
    {"rfactor", "k, name", "keep one partial result for each k in a new stage", d::rfactor},
    {"atomic", "", "update cells atomically", d::atomic},
    // GPUs
    {"bind", "i, axis", "run a loop on a GPU's block_x to thread_z, or on all of a block's threads", d::bind},
    {"mma", "i, j, k?", "run a tile on a warp's matrix unit; without k, only spread it as the unit does", d::mma},
    {"swizzle_storage", "n", "permute each row of shared memory in groups of n, to avoid bank conflicts",
     d::swizzle_storage},
    {"convert_layout", "array, name, i", "in each iteration of i, move registers to the threads that read them",
     d::convert_layout},
});

// Such as compute_inline, a name from another system often holds ours.
std::string hint_for_unknown(const std::string& name) {
  std::vector<std::string> names;
  for (const DirectiveInfo& info : kTable) {
    if (name.ends_with(fmt::format("_{}", info.name))) return fmt::format("did you mean {}?", info.name);
    names.emplace_back(info.name);
  }
  return suggest(name, names, "the directives are");
}

std::vector<std::string> formals_of(const DirectiveInfo& info) {
  std::vector<std::string> formals;
  for (std::string_view rest = info.arguments; !rest.empty();) {
    const size_t comma = std::min(rest.find(','), rest.size());
    formals.emplace_back(rest.substr(0, comma));
    rest.remove_prefix(std::min(comma + 2, rest.size()));
  }
  return formals;
}

void check_arguments(const DirectiveInfo& info, const Directive& directive) {
  static constexpr std::array<std::string_view, 5> kNumbers = {"n", "ni", "nj", "depth", "distance"};
  const std::vector<std::string> formals = formals_of(info);
  const std::string usage = fmt::format("{}({}): {}", info.name, info.arguments, info.help);
  const size_t count = directive.arguments.size();
  const size_t least = formals.size() - (info.arguments.ends_with('?') ? 1 : 0);
  if (count < least || (count > formals.size() && !info.arguments.ends_with("..."))) {
    schedule_error(fmt::format("{} cannot take {} argument{}", info.name, count, count == 1 ? "" : "s"),
                   directive.where, usage);
  }
  for (size_t i = 0; i < count; ++i) {
    const std::string& spelled = formals[std::min(i, formals.size() - 1)];
    const std::string formal = spelled.substr(0, spelled.find_first_of("?."));
    const auto& [value, keyword] = directive.arguments[i];
    if (!keyword.empty() && keyword != formal)
      schedule_error(fmt::format("argument {} of {} is {}, not {}", i + 1, info.name, formal, keyword), directive.where,
                     usage);
    const auto* number = std::get_if<int64_t>(&value);
    if ((std::ranges::count(kNumbers, formal) > 0) != (number != nullptr)) {
      schedule_error(number != nullptr ? fmt::format("{} must be a name, not a number or a param", formal)
                                       : fmt::format("{} must be a number, and there is no param called {}", formal,
                                                     std::get<std::string>(value)),
                     directive.where, usage);
    }
    if (number != nullptr && (*number > kLargestSize || *number < -kLargestSize))
      throw Error(ErrorKind::Limit, formal + " is larger than any size", directive.where);
  }
}

}  // namespace

int64_t Call::positive(size_t i, const std::string& what) const {
  if (number(i) < 1) fail(fmt::format("{} must be at least 1, not {}", what, number(i)));
  return number(i);
}

const Buffer& Call::array(size_t i) const {
  for (const Instance& instance : plan.algorithm.instances) {
    for (const auto& [formal, buffer] : instance.arrays) {
      if (qualified(instance.name, formal) == name(i)) return plan.buffers.at(buffer);
    }
  }
  if (const auto exact = plan.buffers.find(name(i)); exact != plan.buffers.end()) return exact->second;
  std::vector<std::string> names;
  for (const auto& [key, buffer] : plan.buffers) {
    if (buffer.kind == BufferKind::Table && plain_name(key) == word(i).substr(word(i).rfind('.') + 1)) return buffer;
    names.push_back(plain_name(key));
  }
  fail("there is no array called " + word(i), suggest(word(i), names, "the arrays are"));
}

Stage& Call::stage() const { return plan.stage(qualified(directive.instance, directive.stage), where); }

Stage& Call::looping_stage() const {
  Stage& found = stage();
  if (!found.first_loop_directive) found.first_loop_directive = where;
  return found;
}

std::span<const DirectiveInfo> directive_table() { return kTable; }

const DirectiveInfo& check_directive(const Directive& directive) {
  const auto* info = std::ranges::find(kTable, directive.name, &DirectiveInfo::name);
  if (info == kTable.end())
    schedule_error("there is no directive called " + directive.name, directive.where, hint_for_unknown(directive.name));
  check_arguments(*info, directive);
  return *info;
}

void apply_directive(Plan& plan, const Directive& directive) {
  const DirectiveInfo& info = check_directive(directive);
  info.apply(Call(plan, directive));
  ++plan.directives_applied;

  // The first pass of an argmin or argmax follows the second wherever their loops are alike.
  static constexpr std::array<std::string_view, 8> kFollowed = {"split",     "tile",   "fuse",     "reorder",
                                                                "vectorize", "unroll", "parallel", "bind"};
  if (std::ranges::count(kFollowed, directive.name) == 0) return;
  const Call call(plan, directive);
  const std::string helper = call.stage().body.statement.helper;
  if (helper.empty()) return;
  const Stage& first_pass = plan.stage(helper, directive.where);
  const auto own = std::ranges::find(first_pass.body.axes, call.word(0), &Axis::name);
  if (own == first_pass.body.axes.end() || plan.stages_in(own->var).size() > 1) return;
  try {
    info.apply(Call(plan, {helper, directive.name, directive.arguments, directive.where}));
  } catch (const Error& error) {
    if (error.kind != ErrorKind::Schedule) throw;
  }
}

}  // namespace plait
