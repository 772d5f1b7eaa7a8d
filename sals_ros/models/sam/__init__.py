"""Segment Anything: ViT-B, L and H."""
