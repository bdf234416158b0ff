"""What a border costs: one 3x3 stencil on an image with a margin, with clamped indices, and with zero padding."""

from __future__ import annotations

import tempfile
from pathlib import Path

from harness import Kernel, aligned, interleaved, print_table

H, W = 256, 2560  # small enough for the cache, so that memory hides nothing
BORDERS = {
    "none": "image[y + 1, x + 1]",
    "clamped": "image[clamp(y, 0, H - 1), clamp(x, 0, W - 1)]",
    "padded": "select(0 <= y < H and 0 <= x < W, image[y, x], 0)",
}


def source(read: str) -> str:
    taps = " + ".join(f"edge[y + {r}, x + {s}]" for r in (-1, 0, 1) for s in (-1, 0, 1))
    return f"""
    kernel box(H: size, W: size, image: f32[H + 2, W + 2]) -> (out: f32[H, W]) {{
      let edge[y, x] = {read}
      out[y, x] = {taps}
    }}
    schedule rows for box {{ edge.inline(); out.vectorize(x, target.vector_bytes // 4).parallel(y) }}
    """


def main() -> None:
    image, out = aligned((H + 2, W + 2), "f4", 0), aligned((H, W), "f4")
    runners = {}
    with tempfile.TemporaryDirectory() as folder:
        for border, read in BORDERS.items():
            path = Path(folder, f"{border}.plait")
            path.write_text(source(read))
            runners[border] = Kernel(path, "rows").bind(H, W, image, out)
    times = interleaved(runners, 0.5)
    rows = ([border, f"{1e6 * time:.0f}", f"{time / times['none']:.2f}"] for border, time in times.items())
    print_table(f"Borders of a 3x3 stencil, {W}x{H}", ("border", "us", "relative time"), rows)


if __name__ == "__main__":
    main()
