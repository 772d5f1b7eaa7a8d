"""The web console of `sals annotate`."""
