# An unrecognised object in the queue of unknowns.
uint64 unknown_id
uint32 sightings  # number of separate sightings grouped in this entry
sensor_msgs/CompressedImage thumbnail
