"""Written by scripts/generate-directives from the table in src/schedule/directives.cpp."""

from abc import ABC, abstractmethod
from typing import Self


class Directives(ABC):
    @abstractmethod
    def _add(self, directive: str, *arguments: str | int | None) -> Self: ...

    def normalize(self, n: int | None = None) -> Self:
        """On the kernel's name, first: bring it to its normal form, with n copies of shared totals."""
        return self._add("normalize", n)

    def group(self, like: str | None = None) -> Self:
        """Start a group, which is compiled alone; like names a stage of an equal group to run as."""
        return self._add("group", like)

    def split(self, i: str, outer: str, inner: str, n: int, tail: str | None = None) -> Self:
        """Cut a loop into tiles of n; tail is guard, shift_inwards or round_up."""
        return self._add("split", i, outer, inner, n, tail)

    def tile(
        self, i: str, j: str, io: str, jo: str, ii: str, ji: str, ni: int, nj: int, tail: str | None = None
    ) -> Self:
        """Split two loops, and order them io, jo, ii, ji."""
        return self._add("tile", i, j, io, jo, ii, ji, ni, nj, tail)

    def fuse(self, outer: str, inner: str, fused: str) -> Self:
        """Make two adjacent loops one."""
        return self._add("fuse", outer, inner, fused)

    def reorder(self, *loop: str) -> Self:
        """Put the named loops in this order, outermost first."""
        return self._add("reorder", *loop)

    def skew(self, j: str, i: str, n: int) -> Self:
        """Make j count j + n * i."""
        return self._add("skew", j, i, n)

    def reverse(self, i: str) -> Self:
        """Run a loop backwards."""
        return self._add("reverse", i)

    def isolate(self, i: str, at: str, side: str) -> Self:
        """Run i in three parts, counted by side: below the outer loop at, equal to it, and above."""
        return self._add("isolate", i, at, side)

    def fission(self, i: str) -> Self:
        """Give the stage its own copy of loop i and those inside it."""
        return self._add("fission", i)

    def compute_with(self, stage: str, i: str) -> Self:
        """Join the loops of an earlier stage, down to its loop i."""
        return self._add("compute_with", stage, i)

    def shift(self, i: str, n: int) -> Self:
        """Run this stage alone n iterations later."""
        return self._add("shift", i, n)

    def sink(self, stage: str, i: str) -> Self:
        """Move into a neighbour's loop i, as one more iteration after its last or before its first."""
        return self._add("sink", stage, i)

    def vectorize(self, i: str, n: int | None = None) -> Self:
        """Run a loop, or tiles of n of it, in SIMD lanes."""
        return self._add("vectorize", i, n)

    def unroll(self, i: str, n: int | None = None) -> Self:
        """Copy the body of a loop, or of tiles of n of it."""
        return self._add("unroll", i, n)

    def parallel(self, i: str, test: str | None = None) -> Self:
        """Run a loop on a CPU's threads; with if_apart, only if its ragged rows do not overlap."""
        return self._add("parallel", i, test)

    def pipeline(self, i: str, depth: int) -> Self:
        """Read depth - 1 iterations ahead."""
        return self._add("pipeline", i, depth)

    def prefetch(self, array: str, i: str, distance: int) -> Self:
        """Hint to a CPU at what a later iteration touches."""
        return self._add("prefetch", array, i, distance)

    def inline(self) -> Self:
        """Compute a let wherever it is read."""
        return self._add("inline")

    def compute_root(self) -> Self:
        """Compute a let outside all loops."""
        return self._add("compute_root")

    def compute_at(self, stage: str, i: str) -> Self:
        """Compute a let inside a reader's loop, or an epilogue inside its producer's."""
        return self._add("compute_at", stage, i)

    def store_root(self) -> Self:
        """Store a let or var outside all loops."""
        return self._add("store_root")

    def store_at(self, stage: str, i: str) -> Self:
        """Store a let or var inside a loop; outside its compute level, it slides."""
        return self._add("store_at", stage, i)

    def hoist_storage(self, stage: str, i: str) -> Self:
        """Allocate once inside this loop, without sliding."""
        return self._add("hoist_storage", stage, i)

    def store_in(self, memory: str) -> Self:
        """Keep it in register, stack, heap or, on a GPU, shared."""
        return self._add("store_in", memory)

    def fold_storage(self, dim: str, n: int) -> Self:
        """Keep a ring of n along a dimension."""
        return self._add("fold_storage", dim, n)

    def split_storage(self, dim: str, outer: str, inner: str, n: int) -> Self:
        """Store a dimension in tiles of n."""
        return self._add("split_storage", dim, outer, inner, n)

    def reorder_storage(self, *dim: str) -> Self:
        """Store the named dimensions in this order, outermost first."""
        return self._add("reorder_storage", *dim)

    def align_storage(self, dim: str, n: int) -> Self:
        """Round an extent up to a multiple of n."""
        return self._add("align_storage", dim, n)

    def cache_read(self, array: str, name: str, i: str, along: str | None = None) -> Self:
        """Copy what one iteration of i reads, or only the reads that move along a loop."""
        return self._add("cache_read", array, name, i, along)

    def cache_write(self, name: str, i: str) -> Self:
        """Build what one iteration of i writes in a copy."""
        return self._add("cache_write", name, i)

    def clone_in(self, stage: str, name: str) -> Self:
        """Give a reader its own copy of this let."""
        return self._add("clone_in", stage, name)

    def rfactor(self, k: str, name: str) -> Self:
        """Keep one partial result for each k in a new stage."""
        return self._add("rfactor", k, name)

    def atomic(self) -> Self:
        """Update cells atomically."""
        return self._add("atomic")

    def bind(self, i: str, axis: str) -> Self:
        """Run a loop on a GPU's block_x to thread_z, or on all of a block's threads."""
        return self._add("bind", i, axis)

    def mma(self, i: str, j: str, k: str | None = None) -> Self:
        """Run a tile on a warp's matrix unit; without k, only spread it as the unit does."""
        return self._add("mma", i, j, k)

    def swizzle_storage(self, n: int) -> Self:
        """Permute each row of shared memory in groups of n, to avoid bank conflicts."""
        return self._add("swizzle_storage", n)

    def convert_layout(self, array: str, name: str, i: str) -> Self:
        """In each iteration of i, move registers to the threads that read them."""
        return self._add("convert_layout", array, name, i)
