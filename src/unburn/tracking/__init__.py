"""Finding overlays in time: watch, detect, track, and tell their kinds apart."""
