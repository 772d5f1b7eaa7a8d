"""The labelled scenes of the dense-label benchmarks, and the regions that are taught from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.clips import DATA
from sals_ros.core.mask import Mask
from sals_ros.io.class_lists import group_class_ids
from sals_ros.io.image_paths import read_image
from sals_ros.io.labels import read_labels
from sals_ros.offline.teaching import MIN_AREA_FRACTION, subsample

REGIONS_PER_CLASS = 5
MAX_TEST_IMAGES = 60
CAMVID_NAMES = "sky building pole road sidewalk tree sign fence car pedestrian bicyclist void"
YCOR_NAMES = "void sky trail trail grass tree bush puddle obstacle"
NYU_NAMES = "void bed books ceiling chair floor furniture objects picture sofa table tv wall window"

type Regions = list[tuple[np.ndarray, Mask]]


@cache
def load_labeled_image(path: Path) -> tuple[np.ndarray, np.ndarray]:
    return read_image(path), read_labels(path.parents[1] / "labels" / f"{path.stem}.png")


def list_images(*directories: str) -> list[Path]:
    return [path for directory in directories for path in sorted((DATA / directory).glob("*.jpg"))]


@dataclass(frozen=True)
class Split:
    title: str
    names: str  # by id, separated by spaces
    teaching_directories: Sequence[str]
    test_directories: Sequence[str]

    @property
    def ids_by_name(self) -> dict[str, list[int]]:
        return group_class_ids(self.names.split(), None)

    def load_test_images(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [load_labeled_image(path) for path in subsample(list_images(*self.test_directories), MAX_TEST_IMAGES)]

    def select_regions(self, name: str, seed: int) -> Regions:
        """Return the largest connected part of the class `name` in each of five random images."""
        paths = list_images(*self.teaching_directories)
        regions = []
        for index in np.random.default_rng([seed, *name.encode()]).permutation(len(paths)):
            image, labels = load_labeled_image(paths[index])
            mask = Mask.from_array(np.isin(labels, self.ids_by_name[name]))
            if mask and (mask := mask.extract_largest_component()).area >= MIN_AREA_FRACTION * labels.size:
                regions.append((image, mask))
            if len(regions) == REGIONS_PER_CLASS:
                break
        return regions


OTHER_DRIVES = ("camvid/0001TP_train/images", "camvid/0006R0_train/images")
CAMVID = Split("CamVid, two drives to the third", CAMVID_NAMES, OTHER_DRIVES, ["camvid/0016E5_train/images"])
CAMVID_REVERSED = Split("CamVid, one drive to the others", CAMVID_NAMES, CAMVID.test_directories, OTHER_DRIVES)
YCOR = Split("YCOR", YCOR_NAMES, ["ycor/train/images"], ["ycor/val/images"])
YCOR_DRIVE = Split("YCOR's drive", YCOR_NAMES, ["ycor/train/images"], ["ycor/drive/images"])
NYU = Split("NYU", NYU_NAMES, ["nyuv2_rgbd/train/rgb"], ["nyuv2_rgbd/val/rgb"])
