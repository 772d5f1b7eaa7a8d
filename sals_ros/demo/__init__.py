"""The demo's rendered scene and its DRMN sensors."""
