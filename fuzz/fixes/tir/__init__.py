"""TIR passes."""
