"""From a failing case to the smallest one that fails alike."""
