"""The rqt console."""
