"""Fixes of TIRx: its tile primitives, and how their layouts are lowered."""
