std_msgs/Header header  # of the camera frame
Object[] objects
float32[] gaze          # x, y in pixels in gaze mode; empty otherwise
