"""The tables of `sals benchmark`. A row maps column titles to values."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sals_ros.core.crop import extract_masked_crop
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import Settings
from sals_ros.evaluation.benchmark.clips import Clip, render_clip
from sals_ros.evaluation.benchmark.offline import track_clip
from sals_ros.evaluation.benchmark.streaming import stream_clip
from sals_ros.evaluation.benchmark.timing import measure_median_ms
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.few_shot.segmenter import Segmenter
from sals_ros.tracking.factory import build_segmenter
from sals_ros.tracking.prompting import segment_prompt

WARM_UP_FRAME_COUNT = 3
TIMED_CALL_COUNT = 5

type Row = dict[str, str | float]


def measure_stages(settings: Settings) -> Row:
    """Teach one class, and return the median milliseconds of each other stage on a 640x480 image."""
    clip = render_clip(1, 1 + TIMED_CALL_COUNT)
    mask = clip.get_mask(0)
    recogniser = Recogniser(settings)
    recogniser.teach_regions("object", [(clip.images[0], mask)])
    prompt_image = partial(segment_prompt, build_segmenter(settings))
    dense_segmenter = Segmenter(settings)
    stages: dict[str, Callable[[np.ndarray], object]] = {
        "point prompt": partial(prompt_image, prompt=Prompt(points=(mask.box.center,))),
        "box prompt": partial(prompt_image, prompt=Prompt(box=mask.box)),
        "classification": lambda image: recogniser.learner.embed_crops([extract_masked_crop(image, mask)]),
        "dense labels": lambda image: dense_segmenter.segment(image).labels,
    }
    return {f"{name} (ms)": measure_stage_ms(stage, clip.images) for name, stage in stages.items()}


def measure_stage_ms(stage: Callable[[np.ndarray], object], images: Sequence[np.ndarray]) -> float:
    stage(images[0])  # a warm-up
    return round(measure_median_ms(partial(stage, image) for image in images[1:]), 1)


def measure_clip(settings: Settings, clip: Clip, with_stock: bool) -> Row:
    track_clip(settings, Clip(clip.name, clip.images[:WARM_UP_FRAME_COUNT], clip.labels[:WARM_UP_FRAME_COUNT]))
    offline = track_clip(settings, clip)
    live = stream_clip(settings, clip)
    row: Row = {
        "clip": clip.name,
        "J": round(offline.jaccard, 3),
        "ms per frame": round(1e3 * offline.frame_seconds, 1),
        "tracking alone (ms)": round(1e3 * offline.tracking_seconds, 1),
        "live rate (Hz)": round(live.rate_hz, 1),
        "live age, 95th percentile (ms)": round(1e3 * live.p95_age_seconds, 1),
        "streaming J": round(live.jaccard, 3),
    }
    if with_stock:
        from sals_ros.evaluation.benchmark.stock_sam2 import StockSam2

        device = Backend.select(settings).device
        stock = StockSam2(settings.sam2_model, device)
        stock_seconds = stock.measure_frame_seconds(clip)
        row["stock (ms)"] = round(1e3 * stock_seconds, 1)
        row["speed-up"] = round(stock_seconds / offline.frame_seconds, 1)
        if device != "cpu":  # on a CPU it takes minutes for each clip
            row["stock J"] = round(stock.compute_mean_jaccard(clip), 3)
    return row
