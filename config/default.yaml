# Real time on the detected device. Every setting keeps its default; docs/settings.md lists them.
# To create a profile, write lines such as `gaze_y: 0.8` in a file and pass its path.
