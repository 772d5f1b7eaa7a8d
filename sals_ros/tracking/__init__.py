"""Segmenters, trackers, and the modes that select what is tracked."""
