"""Frame, mask, prompt and result types, errors and settings."""
