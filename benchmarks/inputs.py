"""Inputs of any size, for the scaling benchmarks."""

from pathlib import Path

import cv2
import numpy as np
from skimage import data

from benchmarks.clips import DATA
from benchmarks.drmn import train_sensor
from sals_ros.demo.scene import render_frame
from sals_ros.io.image_paths import list_images, read_image
from sals_ros.io.labeled_images import Example
from sals_ros.recognition.features import STATISTIC_COUNT
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.class_store import Lesson
from sals_ros.segmentation.drmn.training.schedule import Schedule

type Size = tuple[int, int]  # width and height

VGA = (640, 480)
UHD = (3840, 2160)
CROPS_PER_CLASS = 20
GRID_COLUMNS = 5
GRID_ROWS = 4


def list_texture_images() -> list[Path]:
    """List KTH-TIPS. Textures compress worst as JPEG, so they give the largest stores."""
    return list_images(DATA / "kth_tips", recursive=True)


def fill_store(recogniser: Recogniser, class_count: int) -> None:
    """Add classes until the store has `class_count`. They share their crops; a random feature offset separates them."""
    learner = recogniser.learner
    pnn = recogniser.snapshot.pnn
    existing_count = len(recogniser.store.get_classes())
    views = learner.embed_crops([read_image(path) for path in list_texture_images()[:CROPS_PER_CLASS]])
    rng = np.random.default_rng(existing_count)
    stored_views = learner.encode_stored_views(views)
    lessons = []
    for index in range(existing_count, class_count):
        offset = np.pad(rng.normal(0, 1, len(views[0].feature) - STATISTIC_COUNT), (0, STATISTIC_COUNT)).astype(
            np.float32
        )
        column = learner.train_column(pnn, [view._replace(feature=view.feature + offset) for view in views])
        lessons.append((Lesson(f"filler {index}", stored_views), column))
    recogniser.store.add_lessons("filled", lessons, learner.get_signature(pnn), len(stored_views))
    recogniser.refresh()


def compute_object_boxes(size: Size) -> list[list[int]]:
    """Return (x0, y0, x1, y1) of each object in the first frame of `render_object_grid`."""
    cells = [(x + 0.15, y + 0.15, x + 0.85, y + 0.85) for y in range(GRID_ROWS) for x in range(GRID_COLUMNS)]
    cell_size = np.divide(size, (GRID_COLUMNS, GRID_ROWS))
    return (np.array(cells) * np.tile(cell_size, 2)).astype(int).tolist()


def render_object_grid(size: Size, frame_count: int) -> list[np.ndarray]:
    """Return one period of a sinusoidal horizontal pan over 20 elliptical ETH-80 objects on gravel."""
    image = cv2.cvtColor(cv2.resize(data.gravel(), size), cv2.COLOR_GRAY2RGB)
    boxes = compute_object_boxes(size)
    object_paths = list_images(DATA / "eth80/images", recursive=True)
    for (x0, y0, x1, y1), path in zip(boxes, object_paths[:: len(object_paths) // len(boxes)], strict=False):
        box_size = (x1 - x0, y1 - y0)
        ellipse = np.zeros(box_size[::-1], np.uint8)
        cv2.ellipse(ellipse, (np.divide(box_size, 2), box_size, 0), 1, -1)
        cv2.copyTo(cv2.resize(read_image(path), box_size), ellipse, image[y0:y1, x0:x1])
    amplitude = size[0] / 50
    offsets = [round(amplitude * np.sin(2 * np.pi * index / frame_count)) for index in range(frame_count)]
    return [np.roll(image, offset, 1) for offset in offsets]


def write_drmn_model(path: Path, sensor_names: list[str]) -> None:
    """Write a minimally trained model of the default input size. Speed does not depend on the weights' accuracy."""
    examples = [Example("", (frame.image, "rgb8"), frame.truth) for frame in map(render_frame, (0, 50))]
    for seed, name in enumerate(sensor_names):
        train_sensor(path, name, examples, 320, Schedule(epochs=1, batch_size=2, seed=seed), void_id=None)
