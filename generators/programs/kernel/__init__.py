"""Programs that are written in TIR, in whole or in part."""
