std_msgs/Header header  # of the camera frame
Object3D[] objects
