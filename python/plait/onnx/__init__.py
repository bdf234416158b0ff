"""Runs ONNX models."""

import importlib
import importlib.util

if importlib.util.find_spec("onnx") is None:
    raise ModuleNotFoundError("plait.onnx needs the package onnx, which `pip install onnx` installs", name="onnx")

from plait.onnx._session import InferenceSession

__all__ = ["InferenceSession"]


def __getattr__(name: str) -> object:
    if name != "backend":
        raise AttributeError(f"module 'plait.onnx' has no attribute {name!r}")
    return importlib.import_module("plait.onnx.backend")
