"""Overlays, videos and tables."""
