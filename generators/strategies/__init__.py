"""One Hypothesis strategy for each family, and the parts that they share."""
