string[] names  # gaits of the terrain table that an operator can select
