"""Metrics for recognition and inpainting."""
