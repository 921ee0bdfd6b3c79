"""What a case is, how to draw one, and how to write it as Python."""

# Fills the table of kinds, without which no case can be read.
import generators.programs  # noqa: F401
