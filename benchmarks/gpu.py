"""Each network on a GPU beside its stock implementation, with seeded weights: python -m benchmarks.gpu"""

import gc
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from transformers import Dinov2Model

from benchmarks import seeded_models, stock_deaot
from benchmarks.report import print_table
from sals_ros.core.mask import Box, Mask
from sals_ros.core.settings import Settings, load_settings
from sals_ros.evaluation.benchmark.clips import Clip
from sals_ros.evaluation.benchmark.stock_sam2 import StockSam2
from sals_ros.models.sam2.networks import Sam2Networks
from sals_ros.recognition.backbone import Backbone
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.calibration_images import sample_crops
from sals_ros.runtime.network import Network
from sals_ros.segmentation.drmn.network import InferenceNetwork, build_network
from sals_ros.segmentation.drmn.sensor import Sensor
from sals_ros.segmentation.few_shot.patch_backbone import PatchBackbone
from sals_ros.segmentation.few_shot.segmenter import Segmenter
from sals_ros.tracking.segmenters.sam import SamSegmenter
from sals_ros.tracking.segmenters.sam2 import Sam2Segmenter
from sals_ros.tracking.trackers.deaot import DeaotTracker
from sals_ros.tracking.trackers.sam2_memory import MemoryBank, MemoryEntry, collate_memory_banks

BACKEND = Backend("cuda", "float16")
WARM_UP_COUNT = 20  # fills the stock session's memory
TIMED_COUNT = 30
IMAGES = np.ascontiguousarray(sample_crops(WARM_UP_COUNT + TIMED_COUNT, 640)[:, :480])
FULL_FRAME = Box(0, 0, 640, 480)
PROMPT_LABELS = (np.indices(IMAGES.shape[1:3])[1] < 200).astype(np.uint8)
type Step = Callable[[np.ndarray], object]


class Case(NamedTuple):
    name: str
    build_step: Callable[[Backend], Step]
    build_stock_step: Callable[[], Step] | None = None


def measure_milliseconds(step: Step) -> float:
    """Return the median time of `step` on a new 640x480 image."""
    durations = []
    for image in IMAGES:
        start = time.perf_counter()
        step(image)
        torch.cuda.synchronize()
        durations.append(time.perf_counter() - start)
    return 1e3 * statistics.median(durations[WARM_UP_COUNT:])


def build_sam2_step(model_directory: str, settings: Settings, object_count: int, backend: Backend) -> Step:
    """One pass for each object, in a window of its own, from the host image to logits on the host."""
    networks = Sam2Networks(model_directory, settings.input_size, backend, settings.memory_frames)
    windows = [Box(index, 0, 400 + index, 400) for index in range(object_count)]
    mask = np.ones((1, networks.size, networks.size), np.float32)
    bank = MemoryBank(networks.memory_count)
    bank.add_prompt(MemoryEntry(*networks.mask_prompt_encoder(*networks.encode_windows(IMAGES[0], windows[:1]), mask)))
    engine = networks.mask_propagator

    def propagate(image: np.ndarray) -> object:
        outputs = engine(*networks.encode_windows(image, windows), *collate_memory_banks([bank] * object_count, engine))
        return [engine.download(output) for output in outputs[:3]]

    return propagate


def build_stock_sam2_step(model_directory: str, object_count: int) -> Step:
    """It takes `IMAGES` in order, as `measure_milliseconds` does."""
    labels = np.indices(IMAGES.shape[1:3])[1] * object_count // IMAGES.shape[2] + 1
    masks = StockSam2(model_directory, "cuda").predict_masks(Clip("stripes", list(IMAGES), [labels]))
    return lambda _: next(masks)


def build_stock_dinov2_step(model_directory: str, height: int, width: int) -> Step:
    model = Dinov2Model.from_pretrained(model_directory).to("cuda", torch.bfloat16)

    @torch.inference_mode()
    def embed(image: np.ndarray) -> object:
        pixels = torch.tensor(image[:height, :width], device="cuda").permute(2, 0, 1)[None].to(model.dtype) / 255
        return model(pixels).pooler_output.float().cpu()

    return embed


def build_deaot_step(checkpoint: Path, backend: Backend) -> Step:
    mask = Mask.from_array(PROMPT_LABELS)
    assert mask is not None
    tracker = DeaotTracker(checkpoint, "r50-l", backend)
    tracker.add(1, IMAGES[0], mask)
    return partial(tracker.track, estimates={})


def build_stock_deaot_step(checkpoint: Path) -> Step:
    stock = stock_deaot.StockDeaot(checkpoint, "r50-l", "cuda")
    stock.add_reference_frame(IMAGES[0], PROMPT_LABELS, 1)
    return lambda image: stock.update_memory(stock.predict_labels(image))


def build_drmn_step(backend: Backend) -> Step:
    sensor = Sensor(
        name="rgb",
        classes=tuple("abcdefgh"),
        ignore_id=None,
        kind="colour",
        coding="8-bit",
        width=640,
        height=480,
        mean=115,
        deviation=60,
        digest="",
    )
    module = InferenceNetwork(build_network("resnet18", len(sensor.classes)), sensor)
    engine = backend.load(Network("drmn", (), lambda: module, list))
    return lambda image: engine.run_and_download(image[None])


def prompt_point(segmenter: Sam2Segmenter | SamSegmenter, image: np.ndarray) -> object:
    return segmenter.embed_window(image, FULL_FRAME)(np.array([[[320.0, 240.0]]]), np.ones((1, 1), np.int64))


def build_dinov2_step(model_directory: str, backend: Backend) -> Step:
    backbone = Backbone(model_directory, 224, backend)
    return lambda image: backbone.embed(image[:224, :224])


def build_patch_step(model_directory: str, backend: Backend) -> Step:
    backbone = PatchBackbone(model_directory, load_settings().segmentation_patches, backend)
    return lambda image: backbone.embed(backbone.resize_image(image))


def build_dense_step(model_directory: str, store: Path, backend: Backend) -> Step:
    """From the host image to labels of its size."""
    settings = load_settings(store=str(store), backbone=model_directory, device=backend.device)
    mask = Mask.from_array(PROMPT_LABELS)
    assert mask is not None
    recogniser = Recogniser(settings)
    for index in range(3):
        recogniser.teach_regions(f"class {index}", [(IMAGES[index], mask)])
    segmenter = Segmenter(settings)
    return lambda image: segmenter.segment(image).labels


def list_cases(directory: Path) -> list[Case]:
    """Write the seeded weights to `directory`. No network is loaded until its step is built."""
    sam2 = seeded_models.write_seeded_sam2(directory / "sam2")
    sam = seeded_models.write_seeded_sam(directory / "sam.pth")
    dinov2 = seeded_models.write_seeded_dinov2(directory / "dinov2")
    deaot = stock_deaot.write_seeded_checkpoint("r50-l", directory / "deaot.pth")
    return [
        *(
            Case(
                f"SAM 2.1 pass, `{profile}`, {object_count} object{'s' * (object_count > 1)}",
                partial(build_sam2_step, sam2, load_settings(profile), object_count),
                partial(build_stock_sam2_step, sam2, object_count),
            )
            for profile in ("default", "accurate")
            for object_count in (1, 10)
        ),
        Case(
            "SAM 2.1 point prompt",
            lambda backend: partial(prompt_point, Sam2Segmenter(Sam2Networks(sam2, 640, backend))),
        ),
        Case(
            "DINOv2 on one crop", partial(build_dinov2_step, dinov2), partial(build_stock_dinov2_step, dinov2, 224, 224)
        ),
        Case(
            "Dense labels, backbone alone",
            partial(build_patch_step, dinov2),
            partial(build_stock_dinov2_step, dinov2, 336, 448),
        ),
        Case(
            "Dense labels, three classes",
            partial(build_dense_step, dinov2, directory / "classes.sqlite3"),
            partial(build_stock_dinov2_step, dinov2, 336, 448),
        ),
        Case("DRMN on ResNet-18", build_drmn_step),
        Case("SAM ViT-B point prompt", lambda backend: partial(prompt_point, SamSegmenter(sam, backend))),
        Case("R50-DeAOT-L frame", partial(build_deaot_step, deaot), partial(build_stock_deaot_step, deaot)),
    ]


def measure_case(case: Case) -> tuple[object, ...]:
    """Return the case's row of the table. Its memory is the peak that torch's allocator reserves for our step."""
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    baseline_bytes = torch.cuda.memory_reserved()
    milliseconds = measure_milliseconds(case.build_step(BACKEND))
    megabytes = round((torch.cuda.max_memory_reserved() - baseline_bytes) / 1e6)
    stock_milliseconds = measure_milliseconds(case.build_stock_step()) if case.build_stock_step else ""
    speedup = stock_milliseconds / milliseconds if stock_milliseconds else ""
    return case.name, milliseconds, stock_milliseconds, speedup, megabytes


def main() -> None:
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}\n")
    with tempfile.TemporaryDirectory() as directory:
        rows = [measure_case(case) for case in list_cases(Path(directory))]
    print_table(("Network", "Ours (ms)", "Stock (ms)", "Speed-up", "Memory (MB)"), rows)


if __name__ == "__main__":
    main()
