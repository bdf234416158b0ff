"""Runs ONNX models."""

from plait.onnx._session import InferenceSession

__all__ = ["InferenceSession"]
