"""One image with a frame's overlays, its top-down map, and whether the robot may walk."""

from collections.abc import Sequence

import numpy as np

from sals_ros.core.frame import Frame, get_shape, resize_image
from sals_ros.core.settings import LocatorSettings
from sals_ros.mapping.terrain import Terrain
from sals_ros.mapping.terrain_mapper import Costmap
from sals_ros.replay.terrain_stage import GroundResult
from sals_ros.visualization.fonts import measure_text
from sals_ros.visualization.overlay import NOTE_COLOR, Color, paste_image, render_caption
from sals_ros.visualization.segmentation_overlay import draw_segmentation
from sals_ros.visualization.terrain_map import draw_map

PANEL_HEIGHT = 400  # pixels
MAX_PANEL_WIDTH = 760
BANNER_HEIGHT = 72
BANNER_FONT_SIZE = 18
INDICATOR_FONT_SIZE = 36
INDICATOR_WIDTH = 200
WALK_COLOR: Color = (0, 130, 95)
STOP_COLOR: Color = (200, 35, 35)


def draw_ground_result(
    index: int, frame: Frame, object_overlay: np.ndarray, ground: GroundResult, settings: LocatorSettings
) -> np.ndarray:
    """Return the terrain view of the frame `index` of a recording."""
    overlays = [object_overlay, draw_segmentation(frame.image, ground.segmentation)]
    note = f"frame {index}   stamp {frame.stamp / 1e9:.3f} s"
    return draw_terrain_view(overlays, ground.terrain, ground.costmap, settings, note)


def draw_terrain_view(
    overlays: Sequence[np.ndarray], terrain: Terrain, costmap: Costmap, settings: LocatorSettings, note: str = ""
) -> np.ndarray:
    """Return `overlays` and the map side by side, above the banner. `note` identifies the frame."""
    panels = [*map(fit_panel, overlays), draw_map(costmap, terrain.free_distance, settings, PANEL_HEIGHT)]
    row = np.hstack(panels)
    return np.vstack([row, draw_banner(terrain, note, row.shape[1])])


def fit_panel(image: np.ndarray) -> np.ndarray:
    """Scale `image` to `PANEL_HEIGHT`, or to `MAX_PANEL_WIDTH` with a border below it."""
    height, width = get_shape(image)
    scale = min(PANEL_HEIGHT / height, MAX_PANEL_WIDTH / width)
    panel = resize_image(image, max(1, round(width * scale)), max(1, round(height * scale)))
    return np.pad(panel, ((0, PANEL_HEIGHT - len(panel)), (0, 0), (0, 0)))


def draw_banner(terrain: Terrain, note: str, width: int) -> np.ndarray:
    if terrain.walkable and (gait := terrain.gait):
        title, color = "\N{BLACK UP-POINTING TRIANGLE} WALK", WALK_COLOR
        message = f"'{terrain.label}' at {gait.speed:g} m/s, with steps of {gait.step_length:g} m"
    else:
        title, color = "\N{BLACK SQUARE} STOP", STOP_COLOR
        message = terrain.reason
    banner = np.full((BANNER_HEIGHT, width, 3), NOTE_COLOR, np.uint8)
    banner[:, :INDICATOR_WIDTH] = color
    indicator = render_caption(title, color, INDICATOR_FONT_SIZE)
    paste_image(banner, indicator, (INDICATOR_WIDTH - indicator.shape[1]) // 2, (BANNER_HEIGHT - len(indicator)) // 2)
    details = "   ".join(filter(None, [f"free for {terrain.free_distance:.2f} m", note]))
    left = INDICATOR_WIDTH + BANNER_FONT_SIZE // 2
    for row, text in enumerate((message, details)):
        excess = measure_text(text, BANNER_FONT_SIZE) / (width - left - BANNER_FONT_SIZE)
        font_size = max(BANNER_FONT_SIZE // 2, int(BANNER_FONT_SIZE / max(excess, 1)))
        paste_image(banner, render_caption(text, NOTE_COLOR, font_size), left, 8 + row * 30)
    return banner
