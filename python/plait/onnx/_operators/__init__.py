"""ONNX's operators, in terms of the operator library. Importing this fills the registry."""

from plait.onnx._operators import arithmetic, control, images, layers, quantization, selection, shapes, signals

__all__ = ["arithmetic", "control", "images", "layers", "quantization", "selection", "shapes", "signals"]
