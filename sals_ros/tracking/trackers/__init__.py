"""Trackers: from masks in one frame to masks in the next."""
