"""The thumbnails of the unknown queue and of lessons."""

import cv2

from sals_ros.core.frame import encode_jpeg, get_shape, limit_size
from sals_ros.core.mask import Box
from sals_ros.core.outline import draw_highlight
from sals_ros.core.region import Region
from sals_ros.recognition.storage.class_store import StoredView
from sals_ros.recognition.views import View, decode_region

THUMBNAIL_SIDE = 128  # pixels
CONTEXT_SCALE = 1.3  # the thumbnail's side, relative to the longer side of the region's box


def encode_thumbnail(view: View) -> bytes:
    """Return the crop as a JPEG or, for an unknown region of the dense labels, its outline in its surroundings."""
    if not (view.region and view.min_lesson_id):
        return encode_jpeg(limit_size(view.crop[..., :3], THUMBNAIL_SIDE))
    return encode_region_thumbnail(view.region)


def encode_lesson_thumbnail(view: StoredView) -> bytes:
    """Return the outline of the taught pixels as a JPEG, or the crop of a view that has no region."""
    return encode_region_thumbnail(view.region) if view.region else view.crop


def encode_highlight(view: View) -> bytes:
    """Return the view's whole frame with its region outlined as a JPEG, or the crop of a view that has no region."""
    if not view.region:
        return encode_jpeg(view.crop[..., :3])
    image, coverage = decode_region(view.region)
    return encode_jpeg(draw_highlight(image, coverage > 127))


def encode_region_thumbnail(region: Region) -> bytes:
    image, coverage = decode_region(region)
    x, y, width, height = cv2.boundingRect(coverage)
    side = CONTEXT_SCALE * max(width, height)
    box = Box.from_center(x + width / 2, y + height / 2, side, side, get_shape(image))
    return encode_jpeg(draw_highlight(limit_size(image[box.slices], THUMBNAIL_SIDE), coverage[box.slices] > 127))
