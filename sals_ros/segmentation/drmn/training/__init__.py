"""Training of a new DRMN sensor."""
