"""Whole jobs: one file end to end, many files, and safe output."""
