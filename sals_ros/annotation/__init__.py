"""Labelling a recording: extract tracklets, name the unknown ones, and export the labels."""
