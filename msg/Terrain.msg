# The ground ahead, published at 10 Hz and on a change. Walk only if walkable is true and valid_until has not passed.
std_msgs/Header header               # of the newest depth frame used; empty before the first frame
string label                         # the class that decides the gait; empty if it is unknown
bool walkable
string reason                        # where and why it is not walkable
float32 distance                     # median optical z of the ground in metres; NaN without ground
float32 ahead                        # horizontal distance in metres from the camera to the start of the ground
float32 slope                        # radians from horizontal
string gait                          # its entry in the terrain table
float32 step_length                  # metres; 0 unless walkable
float32 speed                        # metres per second; 0 unless walkable
builtin_interfaces/Time valid_until  # on the locator's clock
float32 free_distance                # metres from the camera to the first cell of the corridor that is not walkable
