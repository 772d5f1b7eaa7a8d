uint8 PENDING=0  # tracked, but not classified yet
uint8 KNOWN=1
uint8 UNKNOWN=2
uint8 LOST=3

uint64 track_id    # never reused, even across restarts
uint8 state
uint32 class_id    # 0 unless known; never reused
string label       # empty unless known
float32 score      # higher means more similar to a known class; known objects score 0 or more
uint64 unknown_id  # its entry in the queue of unknowns, or 0
Mask mask
