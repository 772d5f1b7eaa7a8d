"""A top-down drawing of a costmap, with the camera near the bottom and the robot's heading upwards."""

from itertools import zip_longest

import cv2
import numpy as np

from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.label_grid import LETHAL_COST, MAX_WALKABLE_COST
from sals_ros.mapping.pose import Pose
from sals_ros.mapping.terrain_mapper import UNOBSERVED_COST, Costmap
from sals_ros.visualization.overlay import (
    BLACK,
    MIN_FONT_SIZE,
    NOTE_COLOR,
    WHITE,
    Color,
    build_hatch_pattern,
    paste_image,
    render_caption,
)

# Unobserved, walkable, unknown and lethal cells differ in brightness as well as in hue.
UNOBSERVED_COLOR: Color = (45, 48, 55)
FAST_COLOR: Color = (0, 150, 110)
SLOW_COLOR: Color = (20, 95, 140)
UNKNOWN_COLOR: Color = (150, 150, 150)
LETHAL_COLOR: Color = (255, 175, 40)
GRID_COLOR: Color = (95, 98, 105)
LEGEND = (("walk", FAST_COLOR), ("slow", SLOW_COLOR), ("unknown", UNKNOWN_COLOR), ("blocked", LETHAL_COLOR))
CAMERA_ROW_FRACTION = 0.72
VIEW_MARGIN_FACTOR = 1.2  # the visible distance ahead, relative to look_far
RING_SPACINGS_METERS = (0.5, 1, 2, 5, 10, 20, 50)
MAX_RING_COUNT = 4
TEXT_ROW_COUNT = 10
TEXT_LEGEND = (". walkable", "? unknown", "# blocked")


def build_cost_palette() -> np.ndarray:
    """Return the RGB colour of each cost, indexed by the cost as uint8."""
    palette = np.full((256, 3), UNOBSERVED_COLOR, np.uint8)
    palette[: MAX_WALKABLE_COST + 1] = np.linspace(FAST_COLOR, SLOW_COLOR, MAX_WALKABLE_COST + 1)
    palette[MAX_WALKABLE_COST + 1 : LETHAL_COST] = UNKNOWN_COLOR
    palette[LETHAL_COST] = LETHAL_COLOR
    return palette


COST_PALETTE = build_cost_palette()


def draw_map(costmap: Costmap, free_distance: float, settings: LocatorSettings, side: int) -> np.ndarray:
    """Return a square RGB image with range rings, the look-ahead region, and a bar at `free_distance`."""
    view_distance = VIEW_MARGIN_FACTOR * max(settings.look_far, 1)
    pixels_per_meter = CAMERA_ROW_FRACTION * side / view_distance
    center = np.array([side / 2, CAMERA_ROW_FRACTION * side])

    def to_pixel(ahead: float, left: float) -> list[int]:
        return np.rint(center - pixels_per_meter * np.array([left, ahead])).astype(int).tolist()

    costs = resample_costs(costmap, center, pixels_per_meter, side)
    canvas = COST_PALETTE[costs]
    is_unknown = (costs > MAX_WALKABLE_COST) & (costs < LETHAL_COST)
    canvas[is_unknown & build_hatch_pattern((side, side), 1).view(bool)] = WHITE

    font_size = max(MIN_FONT_SIZE, side // 32)
    spacing = next(value for value in RING_SPACINGS_METERS if view_distance / value <= MAX_RING_COUNT)
    for radius in np.arange(spacing, view_distance, spacing):
        cv2.circle(canvas, to_pixel(0, 0), round(radius * pixels_per_meter), GRID_COLOR, 1, cv2.LINE_AA)
        caption = render_caption(f"{radius:g} m", UNOBSERVED_COLOR, font_size)
        paste_image(canvas, caption, *to_pixel(0.8 * radius, -0.6 * radius))

    half_width = settings.look_width / 2
    cv2.rectangle(canvas, to_pixel(settings.look_near, half_width), to_pixel(settings.look_far, -half_width), WHITE)
    bar = (to_pixel(free_distance, 1.3 * half_width), to_pixel(free_distance, -1.3 * half_width))
    robot = np.array(to_pixel(0, 0)) + side // 40 * np.array([[0, -1], [1, 2], [0, 1], [-1, 2]])
    for color, thickness in ((BLACK, 5), (WHITE, 2)):
        cv2.line(canvas, *bar, color, thickness)
        cv2.polylines(canvas, [robot], True, color, thickness, cv2.LINE_AA)
    draw_legend(canvas, font_size)
    return canvas


def format_map(costmap: Costmap, settings: LocatorSettings) -> str:
    """Return the view ahead as text, with the camera at `^`. Characters are about twice as high as they are wide."""
    side = 4 * TEXT_ROW_COUNT
    pixels_per_meter = side / 2 / (VIEW_MARGIN_FACTOR * max(settings.look_far, 1))
    costs = resample_costs(costmap, np.full(2, side / 2), pixels_per_meter, side).view(np.int8)
    costs = costs[: side // 2].reshape(TEXT_ROW_COUNT, 2, side).max(1)
    characters = np.array(list(" .?#"))[np.digitize(costs, (0, MAX_WALKABLE_COST + 1, LETHAL_COST))]
    characters[-1, side // 2] = "^"
    rows = zip_longest(map("".join, characters), TEXT_LEGEND, fillvalue="")
    return "\n".join(f"{row}  {legend}".rstrip() for row, legend in rows)


def resample_costs(costmap: Costmap, center: np.ndarray, pixels_per_meter: float, side: int) -> np.ndarray:
    """Return the uint8 cost under each pixel of a view that has the camera at the pixel `center`."""
    pixel_to_level = np.array([[0, -1, center[1]], [-1, 0, center[0]]]) / pixels_per_meter
    pixel_to_cell = Pose.from_planar(yaw=costmap.robot_pose.yaw).rotation[:2, :2] @ pixel_to_level / costmap.resolution
    pixel_to_cell[:, 2] += (costmap.camera_pose.translation[:2] - costmap.origin) / costmap.resolution - 0.5
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    costs = costmap.costs.view(np.uint8)
    return cv2.warpAffine(costs, pixel_to_cell, (side, side), flags=flags, borderValue=UNOBSERVED_COST % 256)


def draw_legend(canvas: np.ndarray, font_size: int) -> None:
    x = 0
    for name, color in LEGEND:
        caption = render_caption(f"{name} ", NOTE_COLOR, font_size)
        height = len(caption)
        entry = np.hstack([np.full((height, height, 3), color, np.uint8), caption])
        paste_image(canvas, entry, x, len(canvas) - height)
        x += entry.shape[1]
