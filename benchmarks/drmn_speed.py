"""Wall-clock times of DRMN's training and inference. Run them on idle cores."""

import subprocess
import sys
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from benchmarks.drmn_data import BACKEND, NYU, open_segmenter, train_sensor
from benchmarks.report import print_table
from sals_ros.evaluation.benchmark.timing import measure_interleaved_ms, measure_seconds
from sals_ros.io.message_decoding import to_rgb
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.model_file import DINOV2, DrmnModel
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter
from sals_ros.segmentation.drmn.training.schedule import Schedule


def measure_training_time(directory: Path) -> None:
    """Time the whole command with default options. Depth costs slightly more than colour, for its normals."""
    model_path = directory / "timed.safetensors"
    model_path.unlink(missing_ok=True)
    inputs = ["--images", NYU.directory / "train/depth", "--labels", NYU.directory / "train/labels", "--ignore-id", "0"]
    command = [sys.executable, "-m", "sals_ros.cli.main", "drmn", "learn", model_path, "--sensor", "depth", *inputs]
    seconds = measure_seconds(partial(subprocess.run, command, check=True))
    print_table(("`sals drmn learn`", "Seconds"), [("NYU depth, 400 images", seconds)])


def measure_inference_speed(directory: Path) -> None:
    for encoder in (DINOV2, "resnet18"):
        measure_encoder_speed(directory / f"speed_{encoder}.safetensors", encoder)


def measure_encoder_speed(model_path: Path, encoder: str) -> None:
    """Time a 320x240 image in memory to its labels. The duration does not depend on the weights' accuracy."""
    examples = list(islice(NYU.load_examples("train", "rgb"), 2))
    for name in "ab":
        train_sensor(model_path, name, examples, schedule=Schedule(epochs=1, batch_size=2), encoder=encoder)
    image = to_rgb(*examples[0].image)
    segmenters = [open_segmenter(model_path, name) for name in "ab"]
    alternating_segmenters = cycle(segmenters)
    torch_segmenter = SensorSegmenter(DrmnModel.open(model_path), "a", Backend(BACKEND.device, "float32"))
    jobs = {
        "Plain torch": lambda: torch_segmenter.label(image).labels,
        "Ours": lambda: segmenters[0].label(image).labels,
        "Ours, two sensors alternating": lambda: next(alternating_segmenters).label(image).labels,
    }
    durations_ms = measure_interleaved_ms(jobs, round_count=7, call_count=3)
    rows = [(name, ms, f"{durations_ms['Plain torch'] / ms:.2f}") for name, ms in durations_ms.items()]
    print_table((f"{encoder}, 320x240", "ms", "Speed-up"), rows)
