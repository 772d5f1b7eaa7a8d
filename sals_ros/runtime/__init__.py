"""Devices, inference engines, model weights and the compiled-model cache."""
