# Positions are in metres in the camera's optical frame (z forward, x right, y down), and NaN without depth.
uint64 track_id
uint8 state                    # as in Object
uint32 class_id
string label                   # empty unless known
float32 distance               # median z over the mask
geometry_msgs/Point nearest    # closest point, excluding mask edges and outliers
geometry_msgs/Point centroid   # of the visible surface
geometry_msgs/Point center     # of the axis-aligned box around the visible surface
geometry_msgs/Vector3 extent   # the sides of that box
