"""The requests of the annotation page."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sals_ros.core.errors import SalsError

MAX_FOLLOWING_FRAMES = 1000
Index = Annotated[int, Field(ge=0, lt=2**31)]


class Request(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Selection(Request):
    """What an image shows. The highlighted mask is that of `prompt_id` if it is set, and else that of `tracklet_id`."""

    revision: str
    frame_index: Index = 0
    tracklet_id: Index = 0
    prompt_id: Index = 0


class Command(Request):
    action: Literal["prompt", "save", "dismiss", "remove_mask", "rename", "merge", "forget", "undo", "finish"]
    selection: Selection  # of the displayed image
    name: str = ""
    new_name: str = ""
    coordinates: tuple[float, float] | tuple[float, float, float, float] = (0, 0)  # pixels of the displayed image
    following_count: int = Field(0, ge=0, le=MAX_FOLLOWING_FRAMES)  # frames to track a prompted mask through


def parse_request[T: Request](model: type[T], text: str | bytes) -> T:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        details = error.errors()[0]
        raise SalsError(f"invalid request: {'.'.join(map(str, details['loc']))} {details['msg']}") from None
