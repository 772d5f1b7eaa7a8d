# Suggested names for an entry of the queue of unknowns. None is a label until the operator accepts it.
uint64 unknown_id
string[] names  # the best first
