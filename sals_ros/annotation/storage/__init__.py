"""The annotation database. All of annotation's SQL is here."""
