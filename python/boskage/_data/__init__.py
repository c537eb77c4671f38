"""Converts the user's tables, labels and weights to native ones, without copying where it can."""
