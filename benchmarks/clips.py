"""Clips with ground truth in every frame: DAVIS, CamVid, and harder variants derived from them."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np

from sals_ros.evaluation.benchmark.clips import Clip

DATA = Path(os.environ.get("SALS_DATA", Path(__file__).parents[2] / "shared" / "data"))
CAMVID_DRIVE = DATA / "camvid/0016E5_15hz"  # CamVid's only sequence of consecutive labelled frames


def read_images(directory: Path, flags: int = cv2.IMREAD_COLOR_RGB) -> list[np.ndarray]:
    return [cv2.imread(str(path), flags) for path in sorted(directory.iterdir())]


def load_davis_clip(name: str) -> Clip:
    directory = DATA / "davis2016" / name
    labels = [(mask > 0).astype(np.uint8) for mask in read_images(directory / "masks", cv2.IMREAD_GRAYSCALE)]
    return Clip(name, read_images(directory / "images"), labels)


def load_davis_clips() -> Iterator[Clip]:
    for directory in sorted((DATA / "davis2016").iterdir()):
        if directory.is_dir():
            yield load_davis_clip(directory.name)


def load_small_object_clips() -> Iterator[Clip]:
    """Yield the first 30 frames of each DAVIS clip, at 320x180, inside a 1280x720 street image."""
    street_path = min((DATA / "camvid/0006R0_train/images").iterdir())
    street_image = cv2.resize(cv2.imread(str(street_path), cv2.IMREAD_COLOR_RGB), (1280, 720))
    empty_labels = np.zeros((720, 1280), np.uint8)

    def paste_inset(image: np.ndarray, background: np.ndarray, interpolation: int) -> np.ndarray:
        canvas = background.copy()
        canvas[400:580, 700:1020] = cv2.resize(image, (320, 180), interpolation=interpolation)
        return canvas

    for clip in load_davis_clips():
        yield Clip(
            clip.name,
            [paste_inset(image, street_image, cv2.INTER_AREA) for image in clip.images[:30]],
            [paste_inset(labels, empty_labels, cv2.INTER_NEAREST_EXACT) for labels in clip.labels[:30]],
        )


def load_ground_clips() -> Iterator[Clip]:
    """Yield the road and the sidewalk in the first 60 frames of `CAMVID_DRIVE`."""
    images = read_images(CAMVID_DRIVE / "images")[:60]
    label_images = read_images(CAMVID_DRIVE / "labels", cv2.IMREAD_GRAYSCALE)[:60]
    for name, class_id in (("road", 3), ("sidewalk", 4)):
        yield Clip(name, images, [(labels == class_id).astype(np.uint8) for labels in label_images])


def add_camera_shake(clip: Clip, seed: int) -> Clip:
    """Translate each frame after the first by up to 20 px, rotate it by up to 3 degrees and blur it over 3 to 11 px."""
    rng = np.random.default_rng(seed)
    height, width = clip.labels[0].shape
    images = clip.images[:1]
    label_images = clip.labels[:1]
    for image, labels in zip(clip.images[1:], clip.labels[1:], strict=True):
        transform = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-3, 3), 1)
        transform[:, 2] += rng.uniform(-20, 20, 2)
        warped_image = cv2.warpAffine(image, transform, (width, height), borderMode=cv2.BORDER_REPLICATE)
        images.append(cv2.filter2D(warped_image, -1, sample_motion_blur_kernel(rng)))
        label_images.append(cv2.warpAffine(labels, transform, (width, height), flags=cv2.INTER_NEAREST))
    return Clip(clip.name, images, label_images)


def sample_motion_blur_kernel(rng: np.random.Generator) -> np.ndarray:
    """Return an 11x11 kernel: a normalized line of random length and direction."""
    radius = rng.uniform(1, 5)
    angle = rng.uniform(0, np.pi)
    offset = np.rint(radius * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    kernel = cv2.line(np.zeros((11, 11), np.float32), (5 - offset).tolist(), (5 + offset).tolist(), 1)
    return kernel / kernel.sum()


def load_fast_motion_clips() -> Iterator[Clip]:
    """Yield every third frame of each DAVIS clip, with camera shake."""
    for seed, clip in enumerate(load_davis_clips()):
        yield add_camera_shake(Clip(clip.name, clip.images[::3], clip.labels[::3]), seed)


def load_mosaic_clip() -> Clip:
    """Return five DAVIS clips tiled into 1920x720 frames, so that five objects move independently."""
    clips = list(load_davis_clips())[:5]

    def join_tiles(tiles: list[np.ndarray]) -> np.ndarray:
        return np.vstack([np.hstack(tiles[:3]), np.hstack([*tiles[3:], np.zeros_like(tiles[0])])])

    indices = range(min(len(clip.images) for clip in clips))
    return Clip(
        "mosaic",
        [join_tiles([clip.images[index] for clip in clips]) for index in indices],
        [join_tiles([clip.labels[index] * object_id for object_id, clip in enumerate(clips, 1)]) for index in indices],
    )


CLIP_SETS: dict[str, Callable[[], Iterator[Clip]]] = {
    "davis": load_davis_clips,
    "fast": load_fast_motion_clips,
    "ground": load_ground_clips,
    "small": load_small_object_clips,
}
