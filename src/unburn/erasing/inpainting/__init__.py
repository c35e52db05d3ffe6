"""Filling the pixels that an overlay occludes."""
