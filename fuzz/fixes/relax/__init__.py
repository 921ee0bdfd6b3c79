"""Relax passes, gradients and library kernels."""
