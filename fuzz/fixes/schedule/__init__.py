"""Schedule primitives."""
