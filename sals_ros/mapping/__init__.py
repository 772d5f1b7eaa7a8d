"""Camera geometry, object localization and traversability."""
