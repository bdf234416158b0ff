"""plait.jit: reads a NumPy function, and translates it with the operator library. docs/architecture.md has a map."""
