"""Conversions between `Segmentation` and its compact message, and of the regions that lessons take."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from sals_ros import msg
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import check_size, encode_jpeg, get_shape, limit_size
from sals_ros.core.mask import Mask
from sals_ros.core.region import MAX_REGION_SIDE, Region, build_region
from sals_ros.core.segmentation import Segmentation
from sals_ros.io.message_decoding import decode_image
from sals_ros.ros.conversions.messages import parse_mask, to_byte_array, to_mask_message


def to_segmentation_message(
    segmentation: Segmentation, image: np.ndarray, header: Any, unknown_regions: Iterable[Mask] = ()
) -> Any:
    """`image` is the RGB frame, and `unknown_regions` have its field of view."""
    image = limit_size(image, MAX_REGION_SIDE)
    resized_regions = filter(None, (mask.resize(get_shape(image)) for mask in unknown_regions))
    height, width = segmentation.shape
    return msg.Segmentation(
        header=header,
        height=height,
        width=width,
        class_ids=to_byte_array(cv2.imencode(".png", segmentation.class_ids)[1]),
        image=to_byte_array(encode_jpeg(image)),
        revision=segmentation.revision,
        unknown_regions=[to_mask_message(mask) for mask in resized_regions],
    )


def parse_segmentation(message: Any) -> Segmentation:
    """Return the labels of `message`, without names and confidence."""
    check_size(message.height, message.width)
    png = np.frombuffer(message.class_ids, np.uint8)
    class_ids = cv2.imdecode(png, cv2.IMREAD_UNCHANGED) if png.size else None
    if class_ids is None or class_ids.ndim != 2 or class_ids.dtype != np.uint16:
        raise SalsError("class_ids of a Segmentation message must be a single-channel 16-bit PNG")
    return Segmentation(class_ids, (message.height, message.width), message.revision)


def parse_region(image_message: Any, mask_message: Any) -> tuple[np.ndarray, Mask]:
    if (mask := parse_mask(mask_message)) is None:
        raise SalsError("a mask is empty")
    return decode_image(bytes(image_message.data)), mask


def parse_track_region(tracks: Any, track_id: int) -> Region | None:
    """Return the region of a track of the `TrackArray` `tracks`, or None if that has no image."""
    mask = next(parse_mask(track.mask) for track in tracks.tracks if track.track_id == track_id)
    return build_region(bytes(tracks.image), mask) if mask and tracks.image else None
