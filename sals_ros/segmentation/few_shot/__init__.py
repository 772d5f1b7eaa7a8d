"""Per-pixel labels from the taught classes."""
