# A binary mask with the size of the camera frame, run-length encoded as in COCO:
# pycocotools.mask.decode({"size": [height, width], "counts": counts}) gives the pixels.
uint32 height
uint32 width
string counts  # empty if there is no mask
uint32[4] box  # x0, y0, x1, y1 in pixels; x1 and y1 are exclusive
