"""What the operator has selected in the Qt widget."""

from dataclasses import dataclass, field, replace
from typing import Any

from sals_ros.console.operator import Reply, ViewImage


@dataclass(eq=False)
class Selection:
    """A region of `image`, an unknown, or the ground just driven over. `fields` identify it in a command."""

    fields: dict[str, Any] = field(default_factory=dict)
    image: ViewImage | None = None
    label: str = ""  # the class that the robot gives the region
    is_ground: bool = False

    @property
    def is_unresolved(self) -> bool:
        """Whether this is a region whose pick is pending or has failed."""
        return "frame" in self.fields and "mask" not in self.fields

    def set_region(self, reply: Reply) -> None:
        """Take the result of a pick on `image`."""
        assert self.image
        self.image = replace(self.image, jpeg=reply.highlight)
        self.label = reply.label
        self.fields = self.fields | {"track_id": reply.track_id, "mask": reply.mask}
