"""CUDA code generation."""
