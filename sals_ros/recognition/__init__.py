"""Open-set classification of crops and tracks, and incremental learning of classes."""
