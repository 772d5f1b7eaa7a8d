"""The scenes that `renderer` draws: a floor at z = 0 with patches, pits and blocks, in metres, with z up.

    Scene("gravel", (make_box(2.0), Patch((3, 4), surface="grass"), *make_stairs(5.0, rise=-0.17)))

A `surface` is one of `SURFACES`, or empty for the floor's own.
"""

import math
from dataclasses import dataclass

SURFACES = ("brick", "grass", "gravel", "tiles", "carpet", "cardboard", "sky")
Interval = tuple[float, float]
WIDE: Interval = (-20.0, 20.0)
BEDROCK = -10.0  # the bottom of blocks that stand in a pit


@dataclass(frozen=True)
class Patch:
    """A flat rectangle of the floor. Later patches cover earlier ones."""

    x: Interval
    y: Interval = WIDE
    surface: str = ""
    has_depth: bool = True  # false for a material that returns no depth


@dataclass(frozen=True)
class Pit:
    x: Interval
    y: Interval = WIDE
    depth: float = 0.5


@dataclass(frozen=True)
class Block:
    """An axis-aligned solid. `z` holds at `x[0]`; from there the block rises along x by `incline` degrees."""

    x: Interval
    y: Interval
    z: Interval
    surface: str = ""
    incline: float = 0.0
    velocity: tuple[float, float] = (0.0, 0.0)  # metres per second along x and y, from time 0


Element = Patch | Pit | Block


@dataclass(frozen=True)
class Scene:
    floor: str = "gravel"
    elements: tuple[Element, ...] = ()


def make_box(
    x: float, y: float = 0.0, size: float = 0.3, surface: str = "", velocity: tuple[float, float] = (0.0, 0.0)
) -> Block:
    """Return a cube on the floor, with its near face at `x` and its centre at `y`."""
    return Block((x, x + size), (y - size / 2, y + size / 2), (0, size), surface, velocity=velocity)


def make_post(x: float, y: float = 0.0, width: float = 0.04, height: float = 1.0, surface: str = "") -> Block:
    return Block((x, x + width), (y - width / 2, y + width / 2), (0, height), surface)


def make_overhang(x: float, clearance: float, length: float = 0.4, surface: str = "") -> Block:
    """Return a slab across the path, `clearance` above the floor."""
    return Block((x, x + length), WIDE, (clearance, clearance + 0.05), surface)


def make_stairs(x: float, rise: float = 0.17, run: float = 0.28, step_count: int = 6) -> tuple[Element, ...]:
    """Return stairs that start at `x` and end on a landing. A negative `rise` leads down; one step is a kerb."""
    ends = [x + run * index for index in range(1, step_count)] + [x + 50]
    steps = [Block((x + run * index, end), WIDE, (BEDROCK, rise * (index + 1))) for index, end in enumerate(ends)]
    return (Pit((x, ends[-1]), depth=-BEDROCK), *steps) if rise < 0 else tuple(steps)


def make_ramp(x: float, incline: float, length: float = 3.0) -> tuple[Element, ...]:
    """Return a ramp of `incline` degrees that starts at `x` and ends on a landing. A negative one leads down."""
    ramp = Block((x, x + length), WIDE, (BEDROCK, 0), incline=incline)
    landing = Block((x + length, x + 50), WIDE, (BEDROCK, length * math.tan(math.radians(incline))))
    return (Pit((x, x + 50), depth=-BEDROCK), ramp, landing) if incline < 0 else (ramp, landing)
