"""Segmenters: from points and boxes to mask logits."""
