"""Synthetic training data: text, overlays, backgrounds and compression."""
