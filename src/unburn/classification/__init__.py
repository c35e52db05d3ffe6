"""Classifying text instances as captions, titles, tickers, watermarks or scene text."""
