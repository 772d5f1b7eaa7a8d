"""The data sets of the open-set benchmark, as views by class and recording."""

import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from platformdirs import user_cache_path
from safetensors.numpy import load_file, save_file

from benchmarks.clips import DATA
from sals_ros.core.crop import extract_crop, extract_masked_crop
from sals_ros.core.mask import Box, Mask
from sals_ros.evaluation.continual import ViewsByClass, list_class_images
from sals_ros.io.image_paths import list_images, read_image
from sals_ros.io.mask_files import read_mask
from sals_ros.recognition.learner import Learner
from sals_ros.recognition.views import View, pack_features, unpack_features

type CropsByClass = dict[str, list[list[np.ndarray]]]  # the crops of each recording of each class
type Cropper = Callable[[np.ndarray, np.ndarray], np.ndarray | None]

RECORDING_COUNT = 6  # blocks of consecutive stills, which may show one location
MAX_CLASS_CROPS = 72
MIN_REGION_PIXELS = 1500
WINDOW_SIDE = 64
# Classes that are a mixture, such as NYU's "objects" and YCOR's "obstacle", are omitted.
YCOR_CLASSES = {"sky": [1], "trail": [2, 3], "grass": [4], "trees": [5], "bushes": [6]}
NYU_CLASSES = {"bed": [1], "chair": [4], "floor": [5], "picture": [8], "sofa": [9], "wall": [12], "window": [13]}
MFNET_CLASSES = {"car": [1], "person": [2], "bike": [3]}


def crop_region(image: np.ndarray, pixels: np.ndarray) -> np.ndarray | None:
    """Return the crop that a track on the largest connected part of `pixels` would have."""
    mask = Mask.from_array(pixels)
    if mask is None or (mask := mask.extract_largest_component()).area < MIN_REGION_PIXELS:
        return None
    return extract_masked_crop(image, mask)


def crop_window(image: np.ndarray, pixels: np.ndarray) -> np.ndarray | None:
    """Return a square of `WINDOW_SIDE` at a seeded position inside `pixels`."""
    kernel = np.ones((WINDOW_SIDE + 1, WINDOW_SIDE + 1), np.uint8)
    centers = np.argwhere(cv2.erode(pixels.view(np.uint8), kernel, borderValue=0))
    if not len(centers):
        return None
    y, x = np.random.default_rng(len(centers)).choice(centers)
    return image[Box.from_center(x, y, WINDOW_SIDE, WINDOW_SIDE, pixels.shape).slices].copy()


def read_labeled_images(directory: Path) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return the RGB image and the class ids of each still in `directory`."""
    image_directory = directory / ("images" if (directory / "images").exists() else "rgb")
    return [
        (read_image(path), read_image(directory / "labels" / f"{path.stem}.png")[..., 0])
        for path in list_images(image_directory)
    ]


def load_labeled_crops(name: str, ids_by_class: Mapping[str, list[int]], crop_pixels: Cropper) -> CropsByClass:
    stills = [still for split in ("train", "val") for still in read_labeled_images(DATA / name / split)]
    classes = {}
    for class_name, ids in ids_by_class.items():
        crops = [crop for image, labels in stills if (crop := crop_pixels(image, np.isin(labels, ids))) is not None]
        indices = np.linspace(0, len(crops) - 1, min(len(crops), MAX_CLASS_CROPS)).astype(int)
        classes[class_name] = [[crops[index] for index in block] for block in np.array_split(indices, RECORDING_COUNT)]
    return classes


def load_class_images(name: str) -> CropsByClass:
    return {
        class_name: [[extract_crop(read_image(path)) for path in paths] for paths in recordings]
        for class_name, recordings in list_class_images(DATA / name).items()
    }


def load_framings() -> CropsByClass:
    """Return, as a class for each of some ETH-80 images, the image and its object's crops without and with the mask."""
    root = DATA / "eth80"
    classes = {}
    for recordings in list_class_images(root / "images").values():
        for path in (path for paths in recordings[:4] for path in paths[::12]):
            name = path.relative_to(root / "images")
            image = read_image(path)
            mask = read_mask(root / "masks" / name.with_suffix(".png"))
            classes[str(name)] = [[image, extract_crop(image, mask), extract_masked_crop(image, mask)]]
    return classes


FRAMING_DATASET = "eth80_framings"  # only for the covariance prior
DATASETS: dict[str, Callable[[], CropsByClass]] = {
    "kth_tips": partial(load_class_images, "kth_tips"),
    "camvid_crops": partial(load_class_images, "camvid_crops"),
    "ycor_windows": partial(load_labeled_crops, "ycor", YCOR_CLASSES, crop_window),
    "ycor_regions": partial(load_labeled_crops, "ycor", YCOR_CLASSES, crop_region),
    "nyuv2_regions": partial(load_labeled_crops, "nyuv2_rgbd", NYU_CLASSES, crop_region),
    "mfnet_regions": partial(load_labeled_crops, "mfnet_rgbt", MFNET_CLASSES, crop_region),
    "eth80": partial(load_class_images, "eth80/images"),
}


def load_views(name: str, learner: Learner) -> ViewsByClass:
    """Return the views of the data set `name`. Their features are cached in the user's cache directory."""
    classes = load_framings() if name == FRAMING_DATASET else DATASETS[name]()
    crops = [crop for recordings in classes.values() for recording in recordings for crop in recording]
    digest = zlib.crc32(b"".join(crop[::16, ::16].tobytes() for crop in crops))
    path = user_cache_path("sals_ros") / "benchmarks" / f"{name}-{digest:08x}-{learner.backbone.signature}.safetensors"
    if not path.exists():
        packed = [np.frombuffer(pack_features(learner.embed_crop(crop)), np.float32) for crop in crops]
        path.parent.mkdir(parents=True, exist_ok=True)
        save_file({str(index): features for index, features in enumerate(packed)}, path)
    cached = load_file(path)
    length = learner.backbone.read_feature_length()
    views = (View(crop, **unpack_features(cached[str(index)].tobytes(), length)) for index, crop in enumerate(crops))
    return {
        class_name: [
            [next(views)._replace(recording=index) for _ in recording] for index, recording in enumerate(recordings)
        ]
        for class_name, recordings in classes.items()
    }
