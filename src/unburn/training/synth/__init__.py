"""Synthetic captions over clean footage, with ground truth for every pixel."""
