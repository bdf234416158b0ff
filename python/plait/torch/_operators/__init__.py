"""ATen's operators, in terms of the operator library. Importing this fills the registry."""

from plait.torch._operators import arithmetic, layers, reductions, selection, shapes

__all__ = ["arithmetic", "layers", "reductions", "selection", "shapes"]
