"""The continual learning methods of the DRMN paper, for comparison."""
