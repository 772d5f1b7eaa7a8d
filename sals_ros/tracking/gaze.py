"""The gaze point, and detecting that it has left its object."""

from dataclasses import dataclass

from sals_ros.core.frame import Shape
from sals_ros.core.mask import Box, Mask

# Distances from the mask, as fractions of the frame's longer side.
HIT_RADIUS = 0.01
JITTER_RADIUS = 0.08  # a walking robot's gait moves the gaze this far off an object and back


@dataclass
class Gaze:
    x: float  # fractions of the frame
    y: float
    timeout: float  # seconds
    last_hit_time: float = 0.0

    def get_point(self, shape: Shape) -> tuple[int, int]:
        return min(int(self.x * shape[1]), shape[1] - 1), min(int(self.y * shape[0]), shape[0] - 1)

    def move_to(self, x: float, y: float) -> None:
        """Move the point, and expire the timeout: the old object is kept only if the new point is on it."""
        self.x = x
        self.y = y
        self.last_hit_time = float("-inf")

    def hits(self, mask: Mask | None, relative_radius: float = HIT_RADIUS) -> bool:
        if mask is None:
            return False
        x, y = self.get_point(mask.shape)
        radius = round(relative_radius * max(mask.shape))
        return bool(mask.to_array(Box(x - radius, y - radius, x + radius + 1, y + radius + 1)).any())

    def reset_timer(self, now: float) -> None:
        self.last_hit_time = now

    def has_left(self, mask: Mask | None, now: float) -> bool:
        """Call once a frame with the tracked mask. A lost or distant mask gets a third of the timeout."""
        if self.hits(mask):
            self.reset_timer(now)
            return False
        return now - self.last_hit_time >= self.timeout / (1 if self.hits(mask, JITTER_RADIUS) else 3)
