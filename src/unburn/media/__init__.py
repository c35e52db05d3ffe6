"""Decoding, encoding and muxing. No other package imports PyAV."""
