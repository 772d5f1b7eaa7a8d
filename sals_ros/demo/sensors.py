"""The demo's second half: from three taught classes to a DRMN with two sensors."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.frame import encode_jpeg, resize_image
from sals_ros.core.progress import Progress
from sals_ros.core.settings import Settings
from sals_ros.demo.messages import COLOR_TOPIC
from sals_ros.demo.scene import GREY_TOPIC, LAP_FRAME_COUNT, SURFACES, render_frame
from sals_ros.io.bags.reader import Bag
from sals_ros.io.labels import resize_labels
from sals_ros.io.message_decoding import decode_pixels, to_rgb
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter
from sals_ros.segmentation.drmn.training.bag_examples import PairedBag
from sals_ros.segmentation.drmn.training.dataset import SensorDataset
from sals_ros.segmentation.drmn.training.schedule import build_schedule
from sals_ros.segmentation.drmn.training.sensor_addition import open_sensor_addition
from sals_ros.segmentation.drmn.training.sensor_training import learn_sensor
from sals_ros.segmentation.drmn.training.teachers import ClassTeacher, SensorTeacher
from sals_ros.visualization.overlay import draw_classes

TRAINING_FRAME_COUNT = 44
INPUT_SIZE = 128
SCHEDULE = build_schedule(is_dinov2=True, image_count=TRAINING_FRAME_COUNT, epochs=8)
MODEL_NAME = "sensors.safetensors"
SENSORS = (("colour", COLOR_TOPIC, "those names"), ("grey", GREY_TOPIC, "the colour sensor"))  # name, topic, teacher


def teach_sensors(directory: Path, settings: Settings, progress: Progress, report: Callable[[str], None]) -> None:
    torch_settings = settings.model_copy(update={"accelerate": False})  # int8 conversion costs more than it saves here
    backend = Backend.select(torch_settings)
    initial_labels = {}
    for name, topic, teacher_description in SENSORS:
        with open_sensor_addition(directory / MODEL_NAME, name) as addition:
            teacher = (
                SensorTeacher(addition.model, "colour", torch_settings) if addition.model else ClassTeacher(settings)
            )
            bag = PairedBag(directory / "walk", topic, COLOR_TOPIC, None, TRAINING_FRAME_COUNT)
            dataset = SensorDataset.from_examples(bag.generate_examples(teacher, progress), name, None, INPUT_SIZE)
            learn_sensor(addition, dataset, teacher.classes, None, SCHEDULE, backend, progress)
        accuracy, initial_labels[name] = evaluate_second_lap(directory, name, topic, backend)
        report(f"  {name:7} learned from {teacher_description}: {accuracy:.0%} of the second lap's pixels are right")
    _, final_labels = evaluate_second_lap(directory, "colour", COLOR_TOPIC, backend)
    changed_count = np.count_nonzero(final_labels != initial_labels["colour"])
    report(f"  {changed_count} of the colour sensor's answers changed when grey was added")


def evaluate_second_lap(directory: Path, name: str, topic: str, backend: Backend) -> tuple[float, np.ndarray]:
    """Return the pixel accuracy and the label images on six frames, and write their overlays to `<name>.jpg`."""
    segmenter = SensorSegmenter(DrmnModel.open(directory / MODEL_NAME), name, backend)
    class_names = segmenter.sensor.classes
    surface_indices = np.full(UNLABELED + 1, -1)
    surface_indices[: len(class_names)] = [SURFACES.index(label) if label in SURFACES else -1 for label in class_names]
    label_images = []
    accuracies = []
    overlays = []
    messages = enumerate(Bag(directory / "walk").read_messages(topic))
    for index, (_, message) in islice(messages, LAP_FRAME_COUNT + 10, None, LAP_FRAME_COUNT // 6):
        pixels = decode_pixels(message)
        labels = segmenter(pixels).labels
        expected = resize_labels(render_frame(index).truth, *labels.shape[::-1])
        label_images.append(labels)
        accuracies.append(np.mean(surface_indices[labels] == expected))
        overlays.append(resize_image(draw_classes(to_rgb(*pixels), labels, class_names), 320, 240))
    (directory / f"{name}.jpg").write_bytes(encode_jpeg(np.hstack(overlays)))
    return float(np.mean(accuracies)), np.stack(label_images)
