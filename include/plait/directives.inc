// Written by scripts/generate-directives from the table in src/schedule/directives.cpp.
// These are members of plait::Stage.

// On the kernel's name, first: bring it to its normal form, with n copies of shared totals.
Stage& normalize() {
  return add("normalize", {});
}
Stage& normalize(const Term& n) {
  return add("normalize", {n});
}
// Start a group, which is compiled alone; like names a stage of an equal group to run as.
Stage& group() {
  return add("group", {});
}
Stage& group(const Term& like) {
  return add("group", {like});
}
// Cut a loop into tiles of n; tail is guard, shift_inwards or round_up.
Stage& split(const Term& i, const Term& outer, const Term& inner, const Term& n) {
  return add("split", {i, outer, inner, n});
}
Stage& split(const Term& i, const Term& outer, const Term& inner, const Term& n, const Term& tail) {
  return add("split", {i, outer, inner, n, tail});
}
// Split two loops, and order them io, jo, ii, ji.
Stage& tile(const Term& i, const Term& j, const Term& io, const Term& jo, const Term& ii, const Term& ji, const Term& ni, const Term& nj) {
  return add("tile", {i, j, io, jo, ii, ji, ni, nj});
}
Stage& tile(const Term& i, const Term& j, const Term& io, const Term& jo, const Term& ii, const Term& ji, const Term& ni, const Term& nj, const Term& tail) {
  return add("tile", {i, j, io, jo, ii, ji, ni, nj, tail});
}
// Make two adjacent loops one.
Stage& fuse(const Term& outer, const Term& inner, const Term& fused) {
  return add("fuse", {outer, inner, fused});
}
// Put the named loops in this order, outermost first.
Stage& reorder(const auto&... loop) {
  return add("reorder", {Term(loop)...});
}
// Make j count j + n * i.
Stage& skew(const Term& j, const Term& i, const Term& n) {
  return add("skew", {j, i, n});
}
// Run a loop backwards.
Stage& reverse(const Term& i) {
  return add("reverse", {i});
}
// Run i in three parts, counted by side: below the outer loop at, equal to it, and above.
Stage& isolate(const Term& i, const Term& at, const Term& side) {
  return add("isolate", {i, at, side});
}
// Give the stage its own copy of loop i and those inside it.
Stage& fission(const Term& i) {
  return add("fission", {i});
}
// Join the loops of an earlier stage, down to its loop i.
Stage& compute_with(const Term& stage, const Term& i) {
  return add("compute_with", {stage, i});
}
// Run this stage alone n iterations later.
Stage& shift(const Term& i, const Term& n) {
  return add("shift", {i, n});
}
// Move into a neighbour's loop i, as one more iteration after its last or before its first.
Stage& sink(const Term& stage, const Term& i) {
  return add("sink", {stage, i});
}
// Run a loop, or tiles of n of it, in SIMD lanes.
Stage& vectorize(const Term& i) {
  return add("vectorize", {i});
}
Stage& vectorize(const Term& i, const Term& n) {
  return add("vectorize", {i, n});
}
// Copy the body of a loop, or of tiles of n of it.
Stage& unroll(const Term& i) {
  return add("unroll", {i});
}
Stage& unroll(const Term& i, const Term& n) {
  return add("unroll", {i, n});
}
// Run a loop on a CPU's threads; with if_apart, only if its ragged rows do not overlap.
Stage& parallel(const Term& i) {
  return add("parallel", {i});
}
Stage& parallel(const Term& i, const Term& test) {
  return add("parallel", {i, test});
}
// Read depth - 1 iterations ahead.
Stage& pipeline(const Term& i, const Term& depth) {
  return add("pipeline", {i, depth});
}
// Hint to a CPU at what a later iteration touches.
Stage& prefetch(const Term& array, const Term& i, const Term& distance) {
  return add("prefetch", {array, i, distance});
}
// Compute a let wherever it is read.
Stage& inline_() {
  return add("inline", {});
}
// Compute a let outside all loops.
Stage& compute_root() {
  return add("compute_root", {});
}
// Compute a let inside a reader's loop, or an epilogue inside its producer's.
Stage& compute_at(const Term& stage, const Term& i) {
  return add("compute_at", {stage, i});
}
// Store a let or var outside all loops.
Stage& store_root() {
  return add("store_root", {});
}
// Store a let or var inside a loop; outside its compute level, it slides.
Stage& store_at(const Term& stage, const Term& i) {
  return add("store_at", {stage, i});
}
// Allocate once inside this loop, without sliding.
Stage& hoist_storage(const Term& stage, const Term& i) {
  return add("hoist_storage", {stage, i});
}
// Keep it in register, stack, heap or, on a GPU, shared.
Stage& store_in(const Term& memory) {
  return add("store_in", {memory});
}
// Keep a ring of n along a dimension.
Stage& fold_storage(const Term& dim, const Term& n) {
  return add("fold_storage", {dim, n});
}
// Store a dimension in tiles of n.
Stage& split_storage(const Term& dim, const Term& outer, const Term& inner, const Term& n) {
  return add("split_storage", {dim, outer, inner, n});
}
// Store the named dimensions in this order, outermost first.
Stage& reorder_storage(const auto&... dim) {
  return add("reorder_storage", {Term(dim)...});
}
// Round an extent up to a multiple of n.
Stage& align_storage(const Term& dim, const Term& n) {
  return add("align_storage", {dim, n});
}
// Copy what one iteration of i reads, or only the reads that move along a loop.
Stage& cache_read(const Term& array, const Term& name, const Term& i) {
  return add("cache_read", {array, name, i});
}
Stage& cache_read(const Term& array, const Term& name, const Term& i, const Term& along) {
  return add("cache_read", {array, name, i, along});
}
// Build what one iteration of i writes in a copy.
Stage& cache_write(const Term& name, const Term& i) {
  return add("cache_write", {name, i});
}
// Give a reader its own copy of this let.
Stage& clone_in(const Term& stage, const Term& name) {
  return add("clone_in", {stage, name});
}
// Keep one partial result for each k in a new stage.
Stage& rfactor(const Term& k, const Term& name) {
  return add("rfactor", {k, name});
}
// Update cells atomically.
Stage& atomic() {
  return add("atomic", {});
}
// Run a loop on a GPU's block_x to thread_z, or on all of a block's threads.
Stage& bind(const Term& i, const Term& axis) {
  return add("bind", {i, axis});
}
// Run a tile on a warp's matrix unit; without k, only spread it as the unit does.
Stage& mma(const Term& i, const Term& j) {
  return add("mma", {i, j});
}
Stage& mma(const Term& i, const Term& j, const Term& k) {
  return add("mma", {i, j, k});
}
// Permute each row of shared memory in groups of n, to avoid bank conflicts.
Stage& swizzle_storage(const Term& n) {
  return add("swizzle_storage", {n});
}
// In each iteration of i, move registers to the threads that read them.
Stage& convert_layout(const Term& array, const Term& name, const Term& i) {
  return add("convert_layout", {array, name, i});
}
