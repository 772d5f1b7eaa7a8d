"""Conversions between library types and ROS messages."""
