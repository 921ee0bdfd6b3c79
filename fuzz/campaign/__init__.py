"""A run: many cases over a pool, a journal of them, and the triage of those that fail."""
