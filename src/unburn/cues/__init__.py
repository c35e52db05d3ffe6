"""Merging recognized lines into cues."""
