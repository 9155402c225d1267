"""Thin bindings to the CUDA driver and compilers."""
