"""From what a run raised or logged to a verdict and a symptom."""
