"""The depth, calibration and poses of a recording, matched to its frames."""
