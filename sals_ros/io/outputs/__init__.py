"""Output directories, in which a command replaces only its own unchanged files."""
