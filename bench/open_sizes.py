"""Times the scoreboard's kernels under auto with their sizes left to run time, beside the same with sizes known."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator, Mapping

import gemm
import numpy as np
import operators
import pipelines
import polybench
from harness import DTYPES, Array, Kernel, aligned, geometric_mean, interleaved, print_table, workers_apart
from phrasings import agree

Case = tuple[str, str, str, Mapping[str, int]]  # the family, the file, the kernel and its sizes


def cases() -> Iterator[Case]:
    for scalar, shape in itertools.product(gemm.TYPES, gemm.SHAPES):
        yield f"{scalar} products", "bench/kernels/gemm.plait", f"gemm_{scalar}", dict(zip("MNK", shape, strict=True))
    for make, kernels, shapes in operators.ROWS:
        for kernel, shape in itertools.product(kernels, shapes):
            names = {operators.conv: "NHCFRS", operators.attention: "HLD"}.get(make, "MNK")
            sizes = dict(zip(names, shape, strict=True))
            yield (
                "operators",
                "bench/kernels/operators.plait",
                kernel,
                sizes | ({"W": sizes["H"]} if "S" in sizes else {}),
            )
    for family, examples in (("pipelines", pipelines.IMAGES), ("layers", pipelines.LAYERS)):
        for name, example in examples.items():
            yield family, f"examples/{name}.plait", name, example.sizes
    for name, (sizes, _) in polybench.KERNELS.items():
        yield "PolyBench", "bench/kernels/polybench.plait", name, sizes


def cost(path: str, name: str, sizes: Mapping[str, int]) -> float:
    kernels = {"known": Kernel(path, "auto", sizes, kernel=name), "open": Kernel(path, "auto", kernel=name)}
    arguments: list[Array | float] = [
        sizes.get(parameter, 0.3) if role == "scalar" else aligned(shape, DTYPES[scalar], seed)
        for seed, (parameter, scalar, role, shape) in enumerate(kernels["known"].shapes())
    ]
    arrays = [each for each in arguments if isinstance(each, np.ndarray)]
    if name in polybench.NEED_A_HEAVY_DIAGONAL:
        np.fill_diagonal(arrays[0], sizes["N"])
    saved = [array.copy() for array in arrays]

    def reset() -> None:
        for array, first in zip(arrays, saved, strict=True):
            array[...] = first

    runners = {key: kernel.bind(*arguments) for key, kernel in kernels.items()}
    runners["known"](1)
    wanted = [array.copy() for array in arrays]
    reset()
    runners["open"](1)
    if not all(map(agree, arrays, wanted)):
        raise AssertionError(f"{name} gives other results with its sizes left to run time")
    with workers_apart():
        times = interleaved(runners, 0.15, reset=reset if name in polybench.KERNELS else None)
    return times["open"] / times["known"]


def main() -> None:
    costs: dict[str, dict[str, float]] = {}
    for family, path, name, sizes in cases():
        label = f"{name} {'x'.join(map(str, sizes.values()))}"
        if any(word in label for word in sys.argv[1:] or [""]):
            costs.setdefault(family, {})[label] = cost(path, name, sizes)
    costs["all"] = {label: value for members in costs.values() for label, value in members.items()}

    def row(family: str, members: dict[str, float]) -> list[str]:
        worst = max(members, key=members.__getitem__)
        return [family, f"{geometric_mean(members.values()):.2f}", f"{members[worst]:.2f}", f"`{worst}`"]

    header = ["Family", "Geometric mean", "Worst", "Which"]
    print_table("Sizes left to run time, over sizes known", header, itertools.starmap(row, costs.items()))


if __name__ == "__main__":
    main()
