"""Per-pixel classification."""
