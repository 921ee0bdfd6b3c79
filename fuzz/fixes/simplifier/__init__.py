"""The arithmetic simplifier and its analyses."""
