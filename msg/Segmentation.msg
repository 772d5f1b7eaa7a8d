# The dense labels of one frame in compact form, for the other nodes. See segmentation/mask for a plain image.
std_msgs/Header header  # of the camera frame
uint32 height           # of the camera frame, in pixels
uint32 width
uint8[] class_ids       # 16-bit PNG of the whole frame, possibly downscaled; 0 is unknown
uint8[] image           # JPEG of the frame, possibly downscaled
uint64 revision         # of the class store; it increases with each change to the classes
Mask[] unknown_regions  # large unknown regions that became persistent in this frame, at the size of `image`
