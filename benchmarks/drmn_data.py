"""The data sets of the DRMN benchmarks, and training and scoring on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.clips import DATA
from sals_ros.core.settings import load_settings
from sals_ros.io.label_pairs import find_pairs
from sals_ros.io.labeled_images import Example, read_examples
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.metrics import SegmentationMetrics
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter
from sals_ros.segmentation.drmn.training.dataset import SensorDataset
from sals_ros.segmentation.drmn.training.schedule import DEFAULT_INPUT_SIZE, Schedule, build_schedule
from sals_ros.segmentation.drmn.training.sensor_addition import open_sensor_addition
from sals_ros.segmentation.drmn.training.sensor_training import learn_sensor

BACKEND = Backend.select(load_settings())


@dataclass(frozen=True)
class Dataset:
    directory: Path
    class_names: tuple[str, ...]
    void_id: int | None

    def list_pairs(self, split: str, modality: str) -> list[tuple[Path, Path]]:
        return find_pairs(self.directory / split / modality, self.directory / split / "labels")

    def load_examples(self, split: str, modality: str) -> Iterable[Example]:
        return read_examples(self.list_pairs(split, modality), len(self.class_names), self.void_id)


NYU_NAMES = "void,bed,books,ceiling,chair,floor,furniture,objects,picture,sofa,table,tv,wall,window"
MFNET_NAMES = "background,car,person,bike,curve,car stop,guardrail,colour cone,bump"
NYU = Dataset(DATA / "nyuv2_rgbd", tuple(NYU_NAMES.split(",")), 0)
MFNET = Dataset(DATA / "mfnet_rgbt", tuple(MFNET_NAMES.split(",")), None)


def train_sensor(
    model_path: Path,
    sensor_name: str,
    examples: Iterable[Example],
    input_size: int = DEFAULT_INPUT_SIZE,
    schedule: Schedule | None = None,
    void_id: int | None = NYU.void_id,
    class_names: tuple[str, ...] = NYU.class_names,
    **file_options: str | int,
) -> None:
    """Add the sensor as `sals drmn learn` does, unless the file has it. `file_options` are those of a new file."""
    if model_path.exists() and sensor_name in (sensor.name for sensor in DrmnModel.open(model_path).contents.sensors):
        return
    with open_sensor_addition(model_path, sensor_name, **file_options) as addition:
        dataset = SensorDataset.from_examples(examples, sensor_name, None, input_size)
        schedule = schedule or build_schedule(addition.contents.has_trunk, len(dataset))
        learn_sensor(addition, dataset, class_names, void_id, schedule, BACKEND)


def open_segmenter(model_path: Path, sensor_name: str) -> SensorSegmenter:
    return SensorSegmenter(DrmnModel.open(model_path), sensor_name, BACKEND)


def score_nyu_sensor(model_path: Path, modality: str) -> tuple[float, float]:
    """Return the `get_mious` of the sensor that is named after `modality`, on the validation images."""
    return get_mious(open_segmenter(model_path, modality).evaluate_examples(NYU.load_examples("val", modality)))


def get_mious(metrics: SegmentationMetrics) -> tuple[float, float]:
    """Return the mIoU with unknown as an error, and the closed-set mIoU."""
    return metrics.confusion.compute_miou(), metrics.closed_set_confusion.compute_miou()
