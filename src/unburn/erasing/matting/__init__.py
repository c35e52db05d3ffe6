"""Estimating the mask, alpha and foreground color of an overlay."""
