"""Progressive neural networks: one frozen column per lesson."""
