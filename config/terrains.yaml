# The gait of each class: step_length in metres, speed in metres per second. A class is walkable only if it is listed
# here, or if the operator chooses a walkable gait for it. List a class by its name:
#
# lab_floor: {walkable: true, step_length: 0.25, speed: 0.30}
# water: {walkable: false}

# The gaits that an operator can choose for a class. The numbers are examples: set your robot's own.
gaits:
  normal: {walkable: true, step_length: 0.25, speed: 0.30}
  careful: {walkable: true, step_length: 0.08, speed: 0.05}
  avoid: {walkable: false}
