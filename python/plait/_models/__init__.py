"""Runs a graph of operators as kernels. The front ends for PyTorch and ONNX each make such a graph."""
