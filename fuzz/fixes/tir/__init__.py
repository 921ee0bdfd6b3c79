"""TIR passes and TIRx."""
