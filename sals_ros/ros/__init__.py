"""The ROS 2 layer. It converts messages, calls the library and publishes."""
