"""Whole labelled videos: shots with scene text, under captions, titles and marks."""
