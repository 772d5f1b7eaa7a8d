"""Synthetic images with ground truth, built from the sample photographs of scikit-image."""

from functools import cache

import cv2
import numpy as np
from skimage import color, data

from sals_ros.core.frame import Frame
from sals_ros.core.mask import Mask
from sals_ros.io.bags.writer import BagWriter
from sals_ros.mapping.camera_model import CameraModel
from sals_ros.mapping.pose import Pose

SHAPE = (480, 640)
OBJECT_CROPS = {
    "chelsea": np.s_[40:280, 130:370],
    "coffee": np.s_[10:390, 90:470],
    "astronaut": np.s_[20:240, 120:340],
}


@cache
def load_photo(name):
    image = getattr(data, name)()
    return image if image.ndim == 3 else color.gray2rgb(image)


def sample_views(name, count, seed=0):
    """Return `count` square crops of one photograph, at random offsets from its centre."""
    rng = np.random.default_rng(seed)
    image = load_photo(name)
    side = int(0.75 * min(image.shape[:2]))
    top, left = ((length - side) // 2 for length in image.shape[:2])
    offsets = rng.integers(-side // 7, side // 7, (count, 2))
    return [image[top + y :, left + x :][:side, :side] for y, x in offsets]


def render_scene(*objects, ground="gravel", shape=SHAPE, radius=60):
    """Draw each (photograph name, x, y) as a textured disc on `ground`. Return the image and each disc's mask."""
    image = cv2.resize(load_photo(ground), shape[::-1])
    diameter = 2 * radius + 1
    masks = []
    for name, x, y in objects:
        disc = cv2.circle(np.zeros(shape, np.uint8), (x, y), radius, 1, -1) > 0
        texture = cv2.resize(load_photo(name)[OBJECT_CROPS[name]], (diameter, diameter), interpolation=cv2.INTER_AREA)
        translation = np.float32([[1, 0, x - radius], [0, 1, y - radius]])
        image[disc] = cv2.warpAffine(texture, translation, shape[::-1])[disc]
        masks.append(Mask.from_array(disc))
    return image, masks


def make_frame(index, image, rate=15):
    """Return frame `index` of a stream of `rate` Hz that starts at 1 s."""
    return Frame(image, 10**9 + index * 10**9 // rate)


def encode_image(image, suffix):
    """Return the file contents for an RGB or single-channel `image`."""
    return cv2.imencode(suffix, image[..., ::-1] if image.ndim == 3 else image)[1].tobytes()


def save_image(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(image, path.suffix))
    return path


def render_plane_depth(pitch, roll=0, incline=0, point=(0, 0, 0)):
    """Return the depth in metres of a plane that contains the point `point` and rises ahead by `incline` degrees.

    The camera is 1 m above the origin, with a focal length of 525 px. Rays that miss the plane are NaN.
    """
    camera_rays = CameraModel(SHAPE, (525, 525), (320, 240)).get_rays(SHAPE)
    rays = camera_rays @ Pose.from_mounting(1, pitch, roll).rotation.T
    normal = np.array([-np.sin(np.radians(incline)), 0, np.cos(np.radians(incline))])
    depth = normal @ np.subtract(point, (0, 0, 1)) / (rays @ normal)
    return np.where(depth > 0, depth, np.nan).astype(np.float32)


def write_bag(path, streams, **options):
    """Write `streams`, which maps each topic to a list of (stamp in seconds, frame id, image), as PNG messages."""
    with BagWriter(path, **options) as bag:
        for topic, frames in streams.items():
            for seconds, frame_id, image in frames:
                header = bag.build_header(round(seconds * 1e9), frame_id)
                bag.write_compressed_image(topic, header, "png", encode_image(image, ".png"))
    return path
