# The terrain table of `sals demo`, and an example for your own: step_length in metres, speed in metres per second.
brick: {walkable: true, step_length: 0.25, speed: 0.50}
gravel: {walkable: true, step_length: 0.20, speed: 0.40}
grass: {walkable: false}

# The six terrains of the thesis's walking circuit.
lab_floor: {walkable: true, step_length: 0.25, speed: 0.30}
dark_mat: {walkable: true, step_length: 0.25, speed: 0.30}
ramp: {walkable: true, step_length: 0.15, speed: 0.15}
pedestal: {walkable: true, step_length: 0.15, speed: 0.10}
blue_mattress: {walkable: true, step_length: 0.08, speed: 0.05}
stones: {walkable: true, step_length: 0.08, speed: 0.05}

# The gaits that an operator can choose for a class.
gaits:
  normal: {walkable: true, step_length: 0.25, speed: 0.30}
  careful: {walkable: true, step_length: 0.08, speed: 0.05}
  avoid: {walkable: false}
