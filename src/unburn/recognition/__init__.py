"""Turning lines into text, and lines of text into cues."""
