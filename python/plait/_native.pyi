from collections.abc import Callable
from typing import Any, Literal, final, overload

__version__: str

@final
class Kernel:
    """A compiled kernel, which any number of threads may call at once."""

    def __call__(self, *arguments: Any, out: Any = None, stream: Any = None) -> Any:
        """Takes the arguments as declared. Returns the output, a tuple of several, or None."""

    @overload
    def emit(self, form: Literal["nest", "schedule", "report", "notes", "h", "c", "ptx", "cl"]) -> str: ...
    @overload
    def emit(self, form: Literal["o", "a", "so", "hsaco"]) -> bytes: ...

@final
class Module:
    @staticmethod
    def load(path: bytes, /) -> Module: ...
    @staticmethod
    def parse(text: str, /) -> Module: ...
    def extended(self, text: str, /) -> Module: ...
    def kernels(self) -> list[str]: ...
    def compile(
        self,
        kernel: str,
        schedule: str,
        target: str,
        threads: int,
        sizes: dict[str, int],
        bindings: dict[str, int | float | bool],
        symbol: str,
        specialize: int,
        /,
    ) -> Kernel: ...

@final
class Worker:
    def __init__(self, setup: str, /) -> None: ...
    def run(self, request: str, /) -> str: ...

def tune(
    module: Module,
    options: tuple[str, str, str, int, dict[str, int | float | bool]],
    search: tuple[str, str, int, list[dict[str, int]], bool, dict[str, str], dict[str, int], dict[str, int]],
    progress: Callable[[float, int, float], object],
    measure: Callable[[str, str], str] | None,
    batch: int,
    /,
) -> tuple[str, str, str]: ...
