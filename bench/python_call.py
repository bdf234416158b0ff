"""What a call from Python costs, on a kernel that does almost nothing. `make test` builds the package."""

from __future__ import annotations

import sys

import harness
import numpy as np

sys.path.insert(0, str(harness.BUILD / "python"))
import plait  # noqa: E402


def main() -> None:
    matmul = plait.load(harness.ROOT / "examples" / "matmul.plait").compile(schedule="naive")
    a, b, c = (np.ones((2, 2), np.float32) for _ in range(3))
    seconds = harness.interleaved(
        {
            "`matmul(a, b, out=c)`": harness.repeated(lambda: matmul(a, b, out=c)),
            "`matmul(a, b)`": harness.repeated(lambda: matmul(a, b)),
            "`numpy.matmul(a, b)`": harness.repeated(lambda: np.matmul(a, b)),
        }
    )
    rows = [(call, f"{time * 1e6:.2f}") for call, time in seconds.items()]
    harness.print_table("A call from Python on 2 x 2 matrices, kernel included", ("call", "µs"), rows)


if __name__ == "__main__":
    main()
