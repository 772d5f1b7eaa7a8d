uint32 class_id      # also its value in class masks, if it is below 255
string name
string gait          # selected by the operator; empty defers to the terrain table
uint64[] lesson_ids  # oldest first; empty except on /sals/classes
