# The undo history of the class store. Action ids increase, and 0 means that there is no such action.
uint64 undo_id       # the action that `undo` reverts
string undo_summary
uint64 redo_id       # the action that `redo` repeats
string redo_summary
uint64 newest_id     # the newest action, reverted or not
