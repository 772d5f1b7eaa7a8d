"""The lifecycle nodes and their base class."""
