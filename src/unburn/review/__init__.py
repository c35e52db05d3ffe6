"""The local web page for proofreading, correcting and exporting overlays."""
