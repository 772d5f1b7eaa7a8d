"""Reading, recovering and writing ROS bags, without ROS."""
