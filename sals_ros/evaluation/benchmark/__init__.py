"""The measurements of `sals benchmark`."""
