"""The class store and its archives. All of recognition's SQL is here."""
