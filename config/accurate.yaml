# The mask quality of stock SAM 2.1: a larger input, more memory frames, inference on every frame. The defaults on a GPU.
input_size: 640
memory_frames: 5
carry_frames: 0
snap_edges: false
passes_per_frame: 255
points_per_side: 24
