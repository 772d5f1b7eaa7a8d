"""The labelled images of the benchmarks of suggested names and text search."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.clips import DATA
from benchmarks.segmentation_data import CAMVID_NAMES, NYU_NAMES, YCOR_NAMES, list_images, load_labeled_image
from sals_ros.core.crop import extract_crop
from sals_ros.core.frame import encode_jpeg, limit_size
from sals_ros.core.mask import Mask
from sals_ros.core.region import build_region, encode_region_image
from sals_ros.io.class_lists import group_class_ids
from sals_ros.io.image_paths import read_image
from sals_ros.io.labels import read_labels
from sals_ros.recognition.thumbnails import THUMBNAIL_SIDE, encode_thumbnail
from sals_ros.recognition.views import View

MIN_AREA_FRACTION = 0.01  # of the frame; a smaller region is neither present nor absent
UNSPECIFIC_CLASSES = ("objects", "obstacle", "furniture")  # no operator would type these names
DAVIS_NAMES = {"blackswan": "swan", "car-shadow": "car", "dog": "dog", "libby": "dog", "scooter-black": "scooter"}
# The other names of the default vocabulary that count as correct: synonyms, and kinds of the class.
ACCEPTED_NAMES = {
    "aluminium foil": ("foil",),
    "bicyclist": ("cyclist",),
    "books": ("book", "bookcase"),
    "building": ("house",),
    "bush": ("hedge", "tall grass"),
    "chair": ("office chair", "armchair", "stool"),
    "corduroy": ("fabric",),
    "cotton": ("fabric",),
    "cracker": ("cookie",),
    "cup": ("mug",),
    "floor": ("wooden floor", "tiled floor", "carpet", "rug"),
    "grass": ("tall grass",),
    "pedestrian": ("person", "child"),
    "pole": ("street light", "bollard"),
    "road": ("asphalt road",),
    "sign": ("traffic sign", "traffic light", "warning sign", "billboard"),
    "swan": ("bird",),
    "table": ("desk",),
    "trail": ("dirt trail",),
    "tree": ("tree trunk",),
    "tv": ("television", "monitor"),
    "wall": ("brick wall",),
    "window": ("window blinds", "curtain"),
}
# Things that none of the scenes shows. The first half is in the default vocabulary.
ABSENT_TEXTS = (
    *("forklift", "banana", "wheelchair", "horse", "boat", "fire extinguisher"),
    *("giraffe", "red helicopter", "pizza", "violin", "blue rubber duck", "elephant"),
)

type NamedThumbnails = list[tuple[str, bytes]]


@dataclass(frozen=True)
class Scene:
    image: np.ndarray
    masks: dict[str, Mask | None]  # for each class of the data set; None if it is absent


def sample_evenly[T](items: list[T], count: int) -> list[T]:
    return [items[index] for index in np.unique(((np.arange(count) + 0.5) * len(items) / count).astype(int))]


def iterate_labeled_scenes(names: str, paths: list[Path]) -> Iterator[Scene]:
    ids_by_name = {
        name: ids for name, ids in group_class_ids(names.split(), None).items() if name not in UNSPECIFIC_CLASSES
    }
    for path in paths:
        image, labels = load_labeled_image(path)
        yield Scene(image, {name: Mask.from_array(np.isin(labels, ids)) for name, ids in ids_by_name.items()})


def load_labeled_scenes(names: str, directory: str, count: int) -> list[Scene]:
    return list(iterate_labeled_scenes(names, sample_evenly(list_images(directory), count)))


def load_davis_scenes(count_per_clip: int) -> list[Scene]:
    """Only the clip's object is labelled, so no class counts as absent."""
    return [
        Scene(read_image(path), {name: Mask.from_array(read_labels(path.parents[1] / f"masks/{path.stem}.png"))})
        for clip, name in DAVIS_NAMES.items()
        for path in sample_evenly(list_images(f"davis2016/{clip}/images"), count_per_clip)
    ]


def load_eth80_scenes(count: int, objects: slice) -> list[Scene]:
    """Return mosaics of 2x2 images, each of another class. `objects` selects among a class's physical objects."""
    rng = np.random.default_rng(0)
    directory = DATA / "eth80"
    names = sorted(path.name for path in (directory / "images").iterdir())
    scenes = []
    for _ in range(count):
        image = np.zeros((448, 448, 3), np.uint8)
        masks: dict[str, Mask | None] = dict.fromkeys(names)
        for index, name in enumerate(rng.permutation(names)[:4].tolist()):
            object_directory = rng.choice(sorted((directory / "images" / name).iterdir())[objects])
            path = rng.choice(sorted(object_directory.iterdir()))
            mask_path = directory / "masks" / path.relative_to(directory / "images").with_suffix(".png")
            cell = tuple(slice(224 * position, 224 * (position + 1)) for position in divmod(index, 2))
            pixels = np.zeros((448, 448), bool)
            image[cell] = read_image(path)
            pixels[cell] = read_labels(mask_path) > 0
            masks[name] = Mask.from_array(pixels)
        scenes.append(Scene(image, masks))
    return scenes


def is_present(mask: Mask | None) -> bool:
    return mask is not None and mask.area >= MIN_AREA_FRACTION * np.prod(mask.shape)


def encode_crop_thumbnail(crop: np.ndarray) -> bytes:
    return encode_jpeg(limit_size(crop, THUMBNAIL_SIDE))


def encode_outline_thumbnail(image: np.ndarray, mask: Mask) -> bytes:
    """Return the thumbnail of an unknown region of the dense labels."""
    region = build_region(encode_region_image(image), mask)
    return encode_thumbnail(View(image, np.empty(0), region=region, min_lesson_id=1))


def load_directory_thumbnails(directory: str, count_per_class: int) -> NamedThumbnails:
    class_directories = sorted(path for path in (DATA / directory).iterdir() if path.is_dir())
    return [
        (class_directory.name.replace("_", " "), encode_crop_thumbnail(read_image(path)))
        for class_directory in class_directories
        for path in sample_evenly(sorted(class_directory.rglob("*.jpg")), count_per_class)
    ]


def select_regions(scenes: list[Scene], count_per_class: int) -> list[tuple[str, np.ndarray, Mask]]:
    """Return the largest connected part of each class in some of `scenes`."""
    regions: dict[str, list[tuple[str, np.ndarray, Mask]]] = {}
    for scene in scenes:
        for name, mask in scene.masks.items():
            if mask and is_present(component := mask.extract_largest_component()):
                regions.setdefault(name, []).append((name, scene.image, component))
    return [region for class_regions in regions.values() for region in sample_evenly(class_regions, count_per_class)]


def load_thumbnail_sets(count_per_class: int) -> dict[str, NamedThumbnails]:
    """Return thumbnails as the queue of unknowns has them: for tracks, and for regions of the dense labels."""
    thumbnail_sets = {
        directory.partition("/")[0]: load_directory_thumbnails(directory, count_per_class)
        for directory in ("eth80/images", "kth_tips", "camvid_crops")
    }
    scene_sets = {
        "davis2016": load_davis_scenes(count_per_class),
        "camvid": load_labeled_scenes(CAMVID_NAMES, "camvid/0016E5_train/images", 204),
        "ycor": load_labeled_scenes(YCOR_NAMES, "ycor/val/images", 60),
        "nyuv2_rgbd": load_labeled_scenes(NYU_NAMES, "nyuv2_rgbd/val/rgb", 141),
    }
    for title, scenes in scene_sets.items():
        regions = select_regions(scenes, count_per_class)
        thumbnail_sets[f"{title}, tracks"] = [
            (name, encode_crop_thumbnail(extract_crop(image, mask))) for name, image, mask in regions
        ]
        if title != "davis2016":
            thumbnail_sets[f"{title}, dense regions"] = [
                (name, encode_outline_thumbnail(image, mask)) for name, image, mask in regions
            ]
    return thumbnail_sets


def load_calibration_scenes() -> dict[str, list[Scene]]:
    """Return the scenes on which the constants of the text search were chosen."""
    return {
        "nyuv2_rgbd/train": load_labeled_scenes(NYU_NAMES, "nyuv2_rgbd/train/rgb", 14),
        "camvid/0006R0_train": load_labeled_scenes(CAMVID_NAMES, "camvid/0006R0_train/images", 8),
        "eth80": load_eth80_scenes(10, slice(0, None, 2)),
    }


def load_test_scenes() -> dict[str, list[Scene]]:
    return {
        "davis2016": load_davis_scenes(3),
        "eth80": load_eth80_scenes(6, slice(1, None, 2)),
        "ycor/val": load_labeled_scenes(YCOR_NAMES, "ycor/val/images", 8),
        "camvid/0016E5_train": load_labeled_scenes(CAMVID_NAMES, "camvid/0016E5_train/images", 6),
        "nyuv2_rgbd/val": load_labeled_scenes(NYU_NAMES, "nyuv2_rgbd/val/rgb", 8),
    }
