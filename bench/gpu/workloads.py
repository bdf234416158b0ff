"""The kernels that run.py checks and times."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# For each kernel, the sizes at which it is checked, which leave partial tiles, and those at which it is timed.
IMAGE = ("H=70,W=132", "H=4096,W=8192")
PRODUCT = ("M=150,N=136,K=72", "M=4096,N=4096,K=4096")
LAYER = ("M=150,N=136,K=72", "M=8192,N=3072,K=768")
ROWS = ("R=9,C=1100", "R=16384,C=4096")
ATTENTION = ("H=2,L=70,D=40", "H=32,L=2048,D=64")
CONVOLUTION = ("N=2,H=9,W=10,C=8,F=36,R=3,S=1", "N=32,H=56,W=56,C=64,F=64,R=3,S=1")
TOKENS = ("N=300,D=12", "N=65536,D=1024")
SQUARE = ("N=70", "N=8192")
SOLVE = ("N=40", "N=512")
SIZES = {
    "atax": ("M=50,N=70", "M=8192,N=8192"),
    "attention": ATTENTION,
    "attention_bf16": ATTENTION,
    "axpy": ("N=5001", "N=134217728"),
    "blocked_lu": ("N=60", "N=512"),
    "cholesky": ("N=40", "N=128"),
    "column_sums": ("R=1100,C=70", ROWS[1]),
    "conv": ("H=9,W=10,C=8,F=16", "H=224,W=224,C=128,F=128"),
    "conv_nchw": CONVOLUTION,
    "conv_nhwc": CONVOLUTION,
    "correlation": ("N=50,M=40", "N=2048,M=2048"),
    "dense_gelu": LAYER,
    "dot": ("N=50001", "N=134217728"),
    "embedding": TOKENS,
    "fft": ("B=3", "B=65536"),
    "floyd_warshall": ("N=40", "N=96"),
    "gemm": ("M=50,N=70,K=40", "M=2048,N=2048,K=2048"),
    "gemm_bf16": (PRODUCT[0], "M=8192,N=8192,K=8192"),
    "gemm_f32": ("M=8,N=136,K=72", "M=16,N=8192,K=8192"),
    "gemm_f64": (PRODUCT[0], "M=2048,N=2048,K=2048"),
    "gemm_i8": PRODUCT,
    "gemm_u8": PRODUCT,
    "gemv_bf16": ("N=70,K=1100", "N=28672,K=8192"),
    "gemver": SQUARE,
    "heat_3d": ("T=2,N=12", "T=5,N=256"),
    "jacobi": ("T=3,N=70", "T=10,N=4096"),
    "jacobi_1d": ("T=3,N=700", "T=10,N=16777216"),
    "layer_norm": ROWS,
    "linear_bf16": (LAYER[0], "M=8192,N=4096,K=4096"),
    "linear_gelu": LAYER,
    "lu": SOLVE,
    "matmul": PRODUCT,
    "mvt": SQUARE,
    "rms_norm_bf16": (ROWS[0], "R=32768,C=4096"),
    "row_sums": ("L=37,R=5", "L=65536,R=65536"),
    "scatter_add": TOKENS,
    "seidel_2d": ("T=2,N=30", "T=2,N=256"),
    "softmax": ROWS,
    "swiglu_bf16": ROWS,
    "syrk": ("N=50,M=40", "N=2048,M=2048"),
    "transpose": ("T=5", "T=262144"),
    "transposed": ("R=70,C=132", "R=8192,C=8192"),
    "trisolv": SOLVE,
    "trmm": ("M=40,N=50", "M=1024,N=1024"),
    "two_mm": ("I=50,J=70,K=40,L=36", "I=2048,J=2048,K=2048,L=2048"),
}
# These are parts of other kernels, or repeat an example.
LEFT_OUT = ("heat_step", "jacobi_2d")


@dataclass(frozen=True)
class Case:
    path: Path
    kernel: str
    schedule: str

    @property
    def subject(self) -> str:
        return self.path.stem if "examples" in self.path.parts else self.kernel

    @property
    def name(self) -> str:
        return f"{self.subject}.{self.schedule}"

    @property
    def small(self) -> str:
        return SIZES.get(self.kernel, IMAGE)[0]

    @property
    def large(self) -> str:
        return SIZES.get(self.kernel, IMAGE)[1]


def kernels_in(path: Path) -> list[str]:
    return re.findall(r"^kernel (\w+)", path.read_text(), re.M)


def examples() -> list[Case]:
    """Every example under auto, and each that is written for GPUs under its own schedules too."""
    found = [Case(path, kernels_in(path)[-1], "auto") for path in sorted(ROOT.glob("examples/*.plait"))]
    for path in sorted(ROOT.glob("examples/gpu/*.plait")):
        kernel = kernels_in(path)[-1]
        schedules = re.findall(rf"^schedule (\w+) for {kernel}\b", path.read_text(), re.M)
        if not (ROOT / "examples" / path.name).exists():
            schedules.append("auto")
        found += [Case(path, kernel, schedule) for schedule in schedules]
    return sorted(found, key=lambda case: case.subject)


def corpus() -> list[Case]:
    paths = sorted(ROOT.glob("bench/kernels/*.plait"))
    return [Case(path, kernel, "auto") for path in paths for kernel in kernels_in(path) if kernel not in LEFT_OUT]
