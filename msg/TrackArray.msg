std_msgs/Header header  # of the camera frame
uint32 height           # of the camera frame, in pixels
uint32 width
Track[] tracks
float32[] gaze          # x, y in pixels in gaze mode; empty otherwise
uint8[] image           # JPEG of the frame, possibly downscaled, for lessons; empty without a visible track
