"""The interface between the console's views, which are the web page and the rqt widget, and the robot.

A selection is a frame and a mask. The view holds both and sends them with the command, so it is taught unchanged
however long the operator takes, and even if every node restarts meanwhile.
"""

import base64
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sals_ros.core.errors import SalsError
from sals_ros.core.objects import SeenObject
from sals_ros.core.segmentation import Segmentation

MAIN_VIEW = "objects"
LABELS_VIEW = "dense labels"
MAP_VIEW = "map"  # shown beside the others, so it is not in `Overview.views`
Action = Literal[
    "pick",
    "redraw",
    "drop_track",
    "follow_gaze",
    "label",
    "label_ground",
    "dismiss",
    "edit_class",
    "forget",
    "remove_lesson",
    "move_lesson",
    "undo",
    "redo",
    "reject",
    "find",
]
OPTIONAL_ACTIONS = ("label_ground", "find", "follow_gaze")  # these depend on the graph's nodes and mode
COMMON_ACTIONS = tuple(action for action in get_args(Action) if action not in OPTIONAL_ACTIONS)
Id = Annotated[int, Field(ge=0, lt=2**63)]  # sent as a string by browsers, whose numbers have only 53 bits
Coordinate = Annotated[float, Field(ge=-1e5, le=1e5)]  # camera pixels
Jpeg = Annotated[  # base64 in JSON
    bytes, BeforeValidator(lambda value: base64.b64decode(value, validate=True) if isinstance(value, str) else value)
]


class UnavailableError(SalsError):
    """A node is not running or did not respond. The error is obsolete once `Overview.is_ready` is true."""


@dataclass(frozen=True)
class ViewImage:
    jpeg: bytes
    stamp: int  # nanoseconds
    sequence_number: int  # increases with each new image
    objects: Sequence[SeenObject] = ()
    frame: bytes = b""  # JPEG without the overlay; empty if nothing can be selected in the view
    segmentation: Segmentation | None = None


@dataclass(frozen=True)
class HistoryStep:
    id: str
    summary: str


@dataclass(frozen=True)
class TerrainStatus:
    state: Literal["walk", "stop", "off"]  # "off" until a depth frame has arrived
    reason: str


@dataclass(frozen=True)
class Overview:
    """The console's state, except for the images."""

    summary: str  # frame rate and frame age
    views: Sequence[str] = (MAIN_VIEW,)
    # id, sightings, suggestions (names, the best first), and a `version` that changes with the thumbnail
    unknowns: Sequence[dict[str, Any]] = ()
    classes: Sequence[dict[str, Any]] | None = ()  # id, name, gait, lesson_ids; None until they have been received
    gaits: Sequence[str] = ()
    warnings: Sequence[str] = ()
    actions: Sequence[str] = COMMON_ACTIONS
    undo: HistoryStep | None = None
    redo: HistoryStep | None = None
    terrain: TerrainStatus | None = None  # None without a locator
    is_ready: bool = True  # every node is running


class Command(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    action: Action
    name: str = ""
    new_name: str = ""
    gait: str | None = None  # None keeps the gait; for `edit_class`, an empty one defers to the terrain table
    text: str = ""  # the description to find
    track_id: Id = 0
    unknown_id: Id = 0
    lesson_id: Id = 0
    step_id: str = ""  # of the `HistoryStep` that the button showed
    view: str = MAIN_VIEW
    stamp: int = Field(0, ge=0, lt=2**31 * 10**9)  # nanoseconds, of the displayed image
    frame: Jpeg = Field(b"", repr=False)  # `ViewImage.frame` of the displayed image
    mask: str = ""  # `Reply.mask`
    coordinates: list[Coordinate] = Field([], max_length=4)  # a point (x, y) or a box (x0, y0, x1, y1)
    is_confirmed: bool = False  # the operator accepted `Reply.confirmation`

    @classmethod
    def parse_json(cls, body: bytes) -> "Command":
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            details = error.errors()[0]
            field_path = ".".join(map(str, details["loc"]))
            raise SalsError(f"invalid command: {field_path} {details['msg']}") from None


@dataclass(frozen=True)
class Reply:
    message: str
    # The result of a pick or a redraw.
    track_id: int = 0  # 0 if the selection is not tracked
    mask: str = ""  # run-length encoded, at the frame's size
    label: str = ""  # the class that the robot gives the selection
    highlight: bytes = b""  # JPEG of the frame with the mask outlined
    # If set, nothing has changed: `message` is a question, and this is the caption of the button that accepts it.
    confirmation: str = ""
    class_ids: Sequence[int] = ()  # the classes that the question is about


class Operator(ABC):
    """A console backend. Views call it from their own threads; only commands and thumbnails may block."""

    @abstractmethod
    def get_overview(self) -> Overview: ...

    @abstractmethod
    def get_image(self, view: str) -> ViewImage | None:
        """Return the latest image of `view`. A view is rendered only while it is polled."""

    @abstractmethod
    def get_frame(self, sequence_number: int) -> bytes:
        """Return the `frame` of an image that `get_image` returned recently."""

    @abstractmethod
    def get_thumbnail(self, kind: str, entry_id: int, /) -> bytes:
        """Return a JPEG for the `kind` "unknown" or "lesson", or for "highlight" an unknown's outline in its frame."""

    @abstractmethod
    def run_command(self, command: Command) -> Reply:
        """Execute `command`, or raise `SalsError` with the reason for rejecting it."""
