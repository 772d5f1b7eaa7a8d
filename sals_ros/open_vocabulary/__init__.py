"""Suggested names for unknown objects, and the search for the regions that match a text."""
