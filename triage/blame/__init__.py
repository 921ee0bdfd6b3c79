"""Which part of TVM is at fault."""
