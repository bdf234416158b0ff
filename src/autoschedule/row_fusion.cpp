#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "autoschedule/row_groups.h"
#include "autoschedule/rules.h"
#include "ir/index.h"

namespace plait {
namespace {

// With this many windows, arithmetic matters more than reading memory in long runs.
constexpr int kManyWindows = 5;
constexpr double kOperationsOfAByte = 6;

std::set<std::string> sources_of(const Sketch& sketch) {
  std::set<std::string> names;
  for (const Expr& read : sketch.loads) names.insert(read->name);
  return names;
}

// Whether two rows at once would share a third of their loads or more.
bool gains_from_pairs(const RowMember& member) {
  const Sketch& sketch = *member.sketch;
  if (sketch.loops.size() != 2 || sketch.updates || member.rows.loop != 0 || member.rows.scale != 1) return false;
  const Expr& row = sketch.loops[0].var;
  const auto is_shared = [&](const Expr& read) {
    return mentions(read, row) && std::ranges::count(sketch.loads, substitute(read, row, row + 1)) > 0;
  };
  return sketch.loads.size() >= 6 && 2 * std::ranges::count_if(sketch.loads, is_shared) > std::ssize(sketch.loads);
}

// The stages that share all of the loops of `stage`, which is `sketch` or its partial results.
std::vector<std::string> siblings_of(const Draft& draft, const Sketch& sketch, const std::string& stage) {
  std::vector<std::string> names;
  for (const Directive& each : draft.directives) {
    if (each.name == "compute_with" && each.arguments[0].value == Directive::Value(stage) &&
        each.arguments[1].value == Directive::Value(sketch.loops.back().name))
      names.push_back(each.stage);
  }
  return names;
}

class RowFusion {
 public:
  RowFusion(Draft& draft, const RowGroup& group)
      : draft_(draft), group_(group), root_(*group[0].sketch), rows_(root_.loops[group[0].rows.loop]) {
    std::ranges::partition_copy(group, std::back_inserter(hosts_), std::back_inserter(lets_), &RowMember::is_host);
    std::ranges::sort(hosts_, {}, &RowMember::sketch);
    for (const RowMember& member : group) {
      stages_[member.sketch] = member.sketch->name;
      work_ += member.sketch->work(member.sketch->statement->outer);
      halo_ = std::max(halo_, member.rows.halo);
    }
    is_plain_ = hosts_.size() == 1 && !hosts_[0].sums_rows();
  }

  void write() {
    if (is_signal(root_)) return write_blocks();
    step_loop_ = inner_loop_ = rows_.name;
    const auto is_in_step = [](const RowMember& member) { return !member.rows.slides && member.rows.scale == 1; };
    const auto needs_rows = [&](const RowMember& member) {
      return gains_from_pairs(member) || needs_register_tile(*member.sketch, draft_.target);
    };
    if (std::ranges::all_of(group_, is_in_step) && std::ranges::none_of(group_, needs_rows))
      depth_ = std::ranges::min(group_, {}, [](const RowMember& member) { return member.deeper.size(); }).deeper.size();
    first_ = is_batched() && draft_.choose(root_.name + ".batches", {1, 0}) != 0 ? group_[0].rows.loop : 0;
    if (group_[0].rows.loop >= root_.statement->outer) write_root();
    if (depth_ > 0) inner_loop_ = root_.loops[group_[0].rows.loop + depth_].name;
    const std::string& root = stages_.at(&root_);
    for (const RowMember& member : lets_) {
      const std::string& name = member.sketch->name;
      const auto is_inner = [&](const Sketch* reader) { return inner_.contains(reader); };
      if (!has_pairs_ && !member.rows.slides && std::ranges::all_of(draft_.readers_of(*member.sketch), is_inner))
        inner_.insert(member.sketch);
      draft_.add(name, "compute_at", {root, inner_.contains(member.sketch) ? inner_loop_ : step_loop_});
      if (window_loop_.empty() && root_.statement->outer > 0)
        window_loop_ = root_.loops[root_.statement->outer - 1].name;
      if (member.rows.slides && !is_read_row_by_row(member))
        window_loop_.empty() ? draft_.add(name, "store_root") : draft_.add(name, "store_at", {root, window_loop_});
      schedule_rows(member);
    }
    prefetch_next_row();
    if (!has_pairs_ && draft_.choose(root_.name + ".share_loops", {1, 0}) != 0)
      draft_.attempt([this] { share_loops(); });
  }

 private:
  // It under the name of the stage that has its loops.
  [[nodiscard]] Sketch staged(const RowMember& member) const {
    Sketch copy = *member.sketch;
    copy.name = stages_.at(member.sketch);
    return copy;
  }

  // Whether the loops outside the rows count images that all stages take one by one. Those then stay outside.
  [[nodiscard]] bool is_batched() const {
    const size_t row = group_[0].rows.loop;
    const auto takes_one_image = [&](const RowMember& member) {
      const Sketch& sketch = *member.sketch;
      const auto is_of_own_image = [&](const Read& read) {
        const auto writes = [&](const RowMember& other) { return other.sketch->writes(read.load->name); };
        return std::ranges::none_of(group_, writes) ||
               (read.load->args.size() > row &&
                std::ranges::equal(std::span(read.load->args).first(row), sketch.variables(row)));
      };
      return member.rows.loop == row && sketch.statement->outer == 0 &&
             std::ranges::all_of(sketch.reads(), is_of_own_image);
    };
    return is_plain_ && row > 0 && !std::ranges::all_of(std::span(root_.loops).first(row), is_short) &&
           std::ranges::all_of(group_, takes_one_image);
  }

  // Brings the rows of each host out and, unless `strips` is empty, cuts them into strips of `height`. The hosts then
  // share their loops down to the strips, or down to the rows.
  void join_hosts(const std::string& strips, int64_t height, bool has_threads, bool shares_rows) {
    for (const RowMember& host : hosts_) {
      const Sketch& sketch = *host.sketch;
      const std::string& rows = sketch.loops[host.rows.loop].name;
      bring_rows_out(host);
      if (!strips.empty()) draft_.add(sketch.name, "split", {rows, strips, rows, height});
      if (has_threads && host.sums_rows()) stages_[&sketch] = add_partials(draft_, sketch, 0, 0, strips);
      if (&host == hosts_.data()) continue;
      const RowMember& before = *(&host - 1);
      const std::string& stage = stages_.at(&sketch);
      draft_.add(
          stage, "compute_with",
          {stages_.at(before.sketch), shares_rows ? before.sketch->loops[before.rows.loop + depth_].name : strips});
      for (const std::string& sibling : siblings_of(draft_, sketch, stage))
        draft_.add(sibling, "compute_with", {stage, sketch.loops.back().name});
    }
    for (size_t i = first_; !strips.empty() && i-- > 0;)
      draft_.add(root_.name, "fuse", {root_.loops[i].name, strips, strips});
    if (has_threads) draft_.add(stages_.at(&root_), "parallel", {strips});
  }

  // A signal has no rows, so its stages share blocks of it. Each block computes its own halo.
  void write_blocks() {
    double bytes = 0;  // for one element of the root
    for (const RowMember& member : group_) {
      const Sketch& sketch = *member.sketch;
      const double before = member.sums_rows() ? 1 : sketch.points() / sketch.points(member.rows.loop);
      bytes += before * member.rows.scale * bytes_of(sketch.value.scalar());
    }
    double fitting = static_cast<double>(draft_.target.l1_bytes) / 2 / bytes;
    // A call may have far fewer elements than the typical one, and costly ones need threads all the same.
    if (!rows_.is_constant) fitting = std::min(fitting, kLeastParallelInstructions * rows_.trips / work_);
    const double length = std::max({fitting, 32 * halo_, 256.0});
    const auto block = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(length)));
    const std::string blocks = draft_.fresh(rows_.name + "o");
    join_hosts(blocks, block, draft_.is_worth_threads(work_), false);
    for (const RowMember& member : group_) {
      Sketch piece = staged(member);
      piece.loops[member.rows.loop].trips = static_cast<double>(block) * member.rows.scale;
      piece.loops[member.rows.loop].is_constant = false;
      piece.pieces = rows_.trips / static_cast<double>(block);
      if (!member.is_host) draft_.add(piece.name, "compute_at", {stages_.at(&root_), blocks});
      // The tiling starts from the loops in the order of the text.
      std::vector<std::string> order;
      for (const LoopSketch& loop : std::span(piece.loops).first(member.rows.loop + 1)) order.push_back(loop.name);
      if (member.is_host) draft_.reorder(piece.name, order);
      schedule_statement(draft_, piece, 0, false);
    }
  }

  // Its one reader takes each of its rows once, so none need be kept.
  bool is_read_row_by_row(const RowMember& member) {
    const std::vector<Sketch*> readers = draft_.readers_of(*member.sketch);
    const auto reader = readers.size() == 1 ? std::ranges::find(group_, readers[0], &RowMember::sketch) : group_.end();
    return reader != group_.end() && std::ranges::all_of(readers[0]->reads(), [&](const Read& read) {
             return !member.sketch->writes(read.load->name) ||
                    read.load[member.rows.loop] == readers[0]->loops[reader->rows.loop].var;
           });
  }

  void schedule_rows(const RowMember& member) {
    Sketch& sketch = *member.sketch;
    const size_t row = member.rows.loop;
    const std::string& row_name = &sketch == &root_ ? inner_loop_ : sketch.loops[row].name;
    if (has_pairs_ && gains_from_pairs(member)) {
      const std::string& column = sketch.loops[1].name;
      draft_.add(sketch.name, "unroll", {row_name, 2});
      draft_.add(sketch.name, "vectorize", {column, draft_.lanes(sketch)});
      return draft_.reorder(sketch.name, {column, row_name + "_copy"});
    }
    std::vector<size_t> inner(sketch.loops.size() - sketch.statement->outer);
    std::iota(inner.begin(), inner.end(), sketch.statement->outer);
    Sketch single = staged(member);
    for (size_t i = row - first_; i <= row + depth_; ++i) {
      std::erase(inner, i);
      single.pieces *= std::exchange(single.loops[i].trips, 1);
      single.loops[i].is_constant = true;
    }
    if (!member.is_host) bring_rows_out(member);
    tile_statement(draft_, single, inner);
  }

  // The first pass over a row waits for memory and the others do not, unless one of them asks for the next row.
  void prefetch_next_row() {
    RowGroup by_work = group_;
    std::ranges::stable_sort(by_work, std::greater{}, [](const RowMember& member) { return member.sketch->work(); });
    for (const auto& [name, array] : draft_.problem.algorithm.buffers) {
      double halo = 0;
      double first_operations = 0;
      for (const RowMember& member : group_) {
        if (!member.sketch->sources.contains(name)) continue;
        halo = std::max(halo, member.rows.halo);
        first_operations = member.sketch->operations;
      }
      // A first pass with this much to do leaves the processor time to fetch ahead by itself.
      if (first_operations > kOperationsOfAByte * bytes_of(array.scalar)) continue;
      for (const RowMember& member : has_pairs_ || has_tiles_ ? RowGroup() : by_work) {
        const Sketch sketch = staged(member);
        const int64_t distance = std::lround(((halo - member.rows.halo) / 2) + 1);
        if (member.rows.scale == 1 && inner_loop_ == root_.loops[group_[0].rows.loop + depth_].name &&
            sketch.sources.contains(name) &&
            prefetch_rows(draft_, sketch, sketch.loops[member.rows.loop + depth_], distance, name))
          break;
      }
    }
  }

  void bring_rows_out(const RowMember& member) {
    const Sketch& sketch = *member.sketch;
    std::vector<std::string> order;
    for (const LoopSketch& loop : std::span(sketch.loops).subspan(member.rows.loop, depth_ + 1))
      order.push_back(loop.name);
    if (member.rows.loop <= std::max(sketch.statement->outer, first_)) return;
    for (size_t i = sketch.statement->outer; i < member.rows.loop; ++i) order.push_back(sketch.loops[i].name);
    draft_.reorder(sketch.name, order);
  }

  // The width of tiles in which a few rows stay in L1; 0 for whole rows.
  [[nodiscard]] int64_t tile_width() const {
    const auto is_narrow = [](const RowMember& member) {
      return member.columns && member.columns->halo <= 64 && member.columns->scale == 1;
    };
    if (depth_ > 0 || !is_plain_ || !std::ranges::all_of(group_, is_narrow)) return 0;
    const double columns = root_.loops[group_[0].columns->loop].trips;
    const double pixel_bytes = root_.points(std::max(root_.statement->outer, first_)) / rows_.trips / columns *
                               bytes_of(group_[1].sketch->value.scalar());
    const double tiles = std::ceil(columns * pixel_bytes * 16 / static_cast<double>(draft_.target.l1_bytes));
    const auto width = static_cast<int64_t>(std::ceil(columns / tiles / 64) * 64);
    const auto windows = std::ranges::count_if(group_, [](const RowMember& member) { return member.rows.slides; });
    return draft_.choose(root_.name + ".columns",
                         {windows >= kManyWindows && tiles > 1 ? width : 0, 0, 256, 512, 1024});
  }

  // Its loops become: strips, tiles of columns, steps of a few rows, those rows, and the rest.
  void write_root() {
    const double coarsest =
        std::ranges::min(group_, {}, [](const RowMember& each) { return each.rows.scale; }).rows.scale;
    const auto pairs = std::ranges::count_if(group_, gains_from_pairs);
    has_pairs_ = pairs > 0 && is_plain_ &&
                 draft_.choose(root_.name + ".pairs", {2 * pairs > std::ssize(group_) ? 1 : 0, 0, 1}) != 0;
    // Each step needs a whole number of rows of every member.
    const int64_t period = std::max<int64_t>(std::llround(1 / coarsest), has_pairs_ ? 2 : 1);
    const bool has_threads = !draft_.is_threaded(root_) &&
                             draft_.is_worth_threads(work_, root_.points() / root_.points(root_.statement->outer));
    // Each strip computes its halo again, so strips are as tall as sharing them out evenly allows.
    const auto threads = static_cast<double>(draft_.target.threads);
    const double each = std::clamp(std::floor(rows_.trips / threads / (16 * std::max(halo_, 1.0))), 1.0, 8.0);
    const auto images = std::span(root_.loops).first(first_);
    const double count =
        std::ranges::all_of(images, &LoopSketch::is_constant) ? root_.points() / root_.points(first_) : 1;
    double rows = rows_.trips / (first_ > 0 && is_even_share(count, threads) ? 1 : threads * each);
    // A call may have far fewer rows than the typical one, so a strip is then no taller than it must be.
    if (!rows_.is_constant)
      rows = std::min(rows, std::max(16 * halo_, kLeastParallelInstructions * rows_.trips / work_));
    const auto steps = static_cast<int64_t>(std::ceil(rows / static_cast<double>(period)));
    if (has_threads) window_loop_ = draft_.fresh(rows_.name + "o");
    join_hosts(window_loop_, has_threads ? period * draft_.choose(root_.name + ".strip", {steps, 16, 64}) : 0,
               has_threads, true);
    if (!has_threads && first_ > 0) window_loop_ = images.back().name;
    if (const int64_t width = tile_width(); width > 0) {
      const size_t column = group_[0].columns->loop;
      has_tiles_ = true;
      window_loop_ = draft_.fresh(root_.loops[column].name + "o");
      draft_.add(root_.name, "split", {root_.loops[column].name, window_loop_, root_.loops[column].name, width});
      std::vector<std::string> order = {window_loop_, rows_.name};
      for (size_t i = std::max(root_.statement->outer, first_); i < column; ++i) {
        if (i != group_[0].rows.loop) order.push_back(root_.loops[i].name);
      }
      draft_.reorder(root_.name, order);
    }
    if (period > 1) {
      inner_loop_ = draft_.fresh(rows_.name + "i");
      draft_.add(stages_.at(&root_), "split", {rows_.name, rows_.name, inner_loop_, period});
    }
    for (const RowMember& host : hosts_) {
      inner_.insert(host.sketch);
      schedule_rows(host);
    }
  }

  // Neighbours that feed one stage over the same region run in one loop, where they can share their loads.
  void share_loops() {
    for (size_t i = group_.size() - 1; i > 1; --i) {
      const RowMember& earlier = group_[i];
      const RowMember& later = group_[i - 1];
      const auto is_plain = [](const RowMember& member) {
        return !member.is_host && member.sketch->loops.size() == 2 && member.sketch->siblings.empty() &&
               !member.sketch->updates && member.rows.loop == 0;
      };
      const auto is_reader_of_both = [&](const Sketch* reader) {
        return sources_of(*reader).contains(earlier.sketch->statement->buffer);
      };
      if (is_plain(earlier) && is_plain(later) && !is_reader_of_both(later.sketch) &&
          std::ranges::any_of(draft_.readers_of(*later.sketch), is_reader_of_both) &&
          earlier.rows.scale == later.rows.scale && earlier.rows.halo == later.rows.halo &&
          earlier.sketch->loops[1].trips == later.sketch->loops[1].trips &&
          inner_.contains(earlier.sketch) == inner_.contains(later.sketch) &&
          lanes_of(*earlier.sketch) == lanes_of(*later.sketch))
        draft_.add(later.sketch->name, "compute_with", {earlier.sketch->name, earlier.sketch->loops[1].name});
    }
  }

  [[nodiscard]] std::optional<Directive::Value> lanes_of(const Sketch& sketch) const {
    const auto found = std::ranges::find_if(draft_.directives, [&](const Directive& directive) {
      return directive.stage == sketch.name && directive.name == "vectorize";
    });
    return found == draft_.directives.end() ? std::nullopt : std::optional(found->arguments.back().value);
  }

  Draft& draft_;
  const RowGroup& group_;
  Sketch& root_;
  const LoopSketch& rows_;
  RowGroup hosts_;  // in the order of the text
  RowGroup lets_;
  std::map<const Sketch*, std::string> stages_;  // a host that sums rows may leave its loops to its partial results
  double work_ = 0;
  double halo_ = 0;
  bool is_plain_ = true;     // its root is its only host, and has a row for each row of the lets
  std::string window_loop_;  // where sliding windows are stored; empty for the root
  std::string step_loop_;
  std::string inner_loop_;
  std::set<const Sketch*> inner_;  // those that are computed for each row of a step
  size_t first_ = 0;               // how many loops over images stay outside the rows
  size_t depth_ = 0;               // how many loops inside the rows the stages also share
  bool has_pairs_ = false;
  bool has_tiles_ = false;
};

}  // namespace

void fuse_by_rows(Draft& draft) {
  for (const bool is_bold : {true, false}) {
    for (const RowGroup& group : find_row_groups(draft, is_bold)) {
      const auto needs_proof = [&](const RowMember& member) {
        return (member.is_host && (member.sketch != group[0].sketch || member.sums_rows())) ||
               (member.sketch->is_let &&
                (member.sketch->statement->outer > 0 || is_rewritten_later(draft, *member.sketch)));
      };
      Grouping grouping{.knob = {group[0].sketch->name + ".fuse", kLargeGain},
                        .write = [&] { RowFusion(draft, group).write(); },
                        .needs_proof = std::ranges::any_of(group, needs_proof)};
      // Where the text orders the rows, the hosts keep the loops inside them for a later choice.
      const bool has_free_rows = is_signal(*group[0].sketch) || group[0].rows.loop >= group[0].sketch->statement->outer;
      for (const RowMember& member : group) {
        if (has_free_rows || !member.is_host) grouping.members.push_back(member.sketch);
      }
      offer(draft, grouping);
    }
  }
}

}  // namespace plait
