"""Erasing overlays: matting, uncompositing, alignment, fusion and verification."""
