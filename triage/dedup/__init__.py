"""Whether two failures are one bug."""
