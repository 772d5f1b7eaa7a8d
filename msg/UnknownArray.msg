Unknown[] unknowns  # oldest first
