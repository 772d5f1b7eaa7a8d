# One tracked object, before classification.
uint64 track_id  # never reused, even across restarts
bool lost        # a lost track has no mask and no crop
Mask mask
uint8[] crop     # JPEG; the classifier's input
