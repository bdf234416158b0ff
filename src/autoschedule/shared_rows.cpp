// A matrix that is summed both along its rows and down its columns, as in A x and A^T y, is read from memory once. All
// of its readers take a few rows at a time, and each thread sums the columns of its own rows.
#include <algorithm>
#include <cmath>

#include "autoschedule/contraction_shape.h"
#include "autoschedule/nests.h"
#include "autoschedule/rules.h"

namespace plait {
namespace {

// Each part has partial results of its own.
constexpr double kPartsOfAThread = 4;

struct RowReader {
  Sketch* sketch;
  size_t rows;  // the position of its loop over them

  [[nodiscard]] const LoopSketch& loop() const { return sketch->loops[rows]; }
  [[nodiscard]] bool sums_rows() const { return !loop().is_pure; }
};
using RowReaders = std::vector<RowReader>;

std::optional<RowReader> as_row_reader(const Draft& draft, Sketch& sketch, const std::string& matrix) {
  Exprs accesses = sketch.accesses();
  std::erase_if(accesses, [&](const Expr& access) { return access->name != matrix; });
  if (accesses.empty() || !sketch.is_open() || sketch.statement->outer > 0 || !sketch.siblings.empty())
    return std::nullopt;
  const auto loop = std::ranges::find(sketch.loops, accesses[0][0], &LoopSketch::var);
  const auto agrees = [&](const Expr& access) { return access[0] == loop->var; };
  if (loop == sketch.loops.end() || !std::ranges::all_of(accesses, agrees) ||
      !(loop->is_pure ||
        (sketch.statement->reorderable && sketch.statement->indices == sketch.variables(sketch.statement->pure))) ||
      !contraction_shapes(sketch, 0, draft.target).empty())
    return std::nullopt;
  return RowReader{&sketch, static_cast<size_t>(loop - sketch.loops.begin())};
}

// The first readers of `matrix` that can run together, if some sum its rows and some do not.
RowReaders readers_of_rows(Draft& draft, const Buffer& matrix) {
  RowReaders readers;
  if (!matrix.is_argument() || matrix.rank() < 2 ||
      draft.problem.arrays.strides.at(matrix.name).back() * bytes_of(matrix.scalar) <
          static_cast<double>(draft.target.l2_bytes * draft.target.threads))
    return readers;
  std::set<std::string> unfinished;  // while the readers run
  for (Sketch& sketch : draft.sketches) {
    if (sketch.is_inlined) continue;
    const bool waits =
        std::ranges::any_of(sketch.sources, [&](const std::string& name) { return unfinished.contains(name); });
    const auto reader = waits ? std::nullopt : as_row_reader(draft, sketch, matrix.name);
    if (reader) readers.push_back(*reader);
    if (!readers.empty() && (!reader || reader->sums_rows())) unfinished.insert(sketch.statement->buffer);
  }
  const auto summing = std::ranges::count_if(readers, &RowReader::sums_rows);
  const bool is_mixed = summing > 0 && summing < std::ssize(readers);
  return is_mixed && is_wanted(draft, {matrix.name + ".shared_rows", kLargeGain}) ? readers : RowReaders();
}

void write_shared_rows(Draft& draft, const Buffer& matrix, const RowReaders& readers) {
  const std::vector<double>& strides = draft.problem.arrays.strides.at(matrix.name);
  const double fitting = static_cast<double>(draft.target.l1_bytes) / 4 / (strides[0] * bytes_of(matrix.scalar));
  const int64_t height =
      draft.choose(matrix.name + ".band_rows", {std::clamp<int64_t>(std::lround(fitting / 4), 1, 64) * 4, 4, 8, 16});
  const double bands = strides.back() / strides[0] / static_cast<double>(height);
  const int64_t rows_of_part =
      std::lround(std::ceil(bands / kPartsOfAThread / static_cast<double>(draft.target.threads))) * height;
  const std::string part = draft.fresh("part");
  const std::string band = draft.fresh("band");
  std::string last;
  for (const RowReader& reader : readers) {
    Sketch piece = *reader.sketch;
    const std::string& rows = reader.loop().name;
    draft.add(piece.name, "split", {rows, part, rows, rows_of_part});
    if (reader.sums_rows()) piece.name = add_partials(draft, *reader.sketch, 0, reader.rows, part);
    draft.add(piece.name, "split", {rows, band, rows, height});
    std::vector<std::string> order = {part, band};
    for (const LoopSketch& outer : std::span(piece.loops).first(reader.rows)) order.push_back(outer.name);
    draft.reorder(piece.name, order);
    if (!last.empty()) draft.add(piece.name, "compute_with", {last, band});
    piece.loops[reader.rows].trips = static_cast<double>(height);
    piece.loops[reader.rows].is_constant = true;
    schedule_statement(draft, piece, 0, false);
    last = piece.name;
  }
  if (draft.target.threads > 1) draft.add(last, "parallel", {part});
}

}  // namespace

bool will_share_rows(Draft& draft, const Sketch& sketch) {
  return std::ranges::any_of(sketch.sources, [&](const std::string& name) {
    return std::ranges::count(readers_of_rows(draft, draft.problem.algorithm.buffers.at(name)), &sketch,
                              &RowReader::sketch) > 0;
  });
}

void fuse_by_shared_rows(Draft& draft) {
  for (const auto& [name, matrix] : draft.problem.algorithm.buffers) {
    const RowReaders readers = readers_of_rows(draft, matrix);
    Grouping grouping{.write = [&] { write_shared_rows(draft, matrix, readers); }};
    for (const RowReader& reader : readers) grouping.members.push_back(reader.sketch);
    if (!readers.empty()) offer(draft, grouping);
  }
}

}  // namespace plait
