"""The whole pipeline against stock SAM 2.1 and the thesis's system: python -m benchmarks.tracking"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import transformers
from matplotlib.figure import Figure
from platformdirs import user_cache_path

from benchmarks.clips import CLIP_SETS, Clip, load_davis_clips, load_mosaic_clip
from benchmarks.report import print_table
from benchmarks.stock_deaot import StockDeaot, write_seeded_checkpoint
from sals_ros.core.crop import extract_crop
from sals_ros.core.settings import Settings, load_settings
from sals_ros.evaluation.benchmark.offline import OfflineScore, average_scores, track_clip
from sals_ros.evaluation.benchmark.stock_sam2 import StockSam2
from sals_ros.pipeline import Pipeline
from sals_ros.recognition.learner import Learner
from sals_ros.runtime.backend import Backend
from sals_ros.tracking.trackers.deaot import DeaotTracker

THESIS_VARIANT = "r50-l"
THESIS_WARMUP_FRAME_COUNT = 2
THESIS_TIMED_FRAME_COUNT = 6
STOCK_NAME = "stock SAM 2.1"


class Score(NamedTuple):
    jaccard: float
    frame_seconds: float


class ThesisFrameSeconds(NamedTuple):
    backbone: float
    stock_tracker: float
    our_tracker: float


def aggregate_results(results: list[OfflineScore]) -> Score:
    return Score(*average_scores(results)[:2])


def compute_stock_jaccard(stock: StockSam2, clip_set: str, clip: Clip) -> float:
    """A clip takes minutes on a CPU and its score is deterministic, so it is cached."""
    cache_path = user_cache_path("sals_ros") / "benchmarks" / f"stock-{transformers.__version__}-{clip_set}-{clip.name}"
    if not cache_path.exists():
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        cache_path.write_text(str(stock.compute_mean_jaccard(clip)))
    return float(cache_path.read_text())


def compare_clip_sets(settings: Settings, stock: StockSam2 | None) -> tuple[Score, float]:
    """Print the results on each of `CLIP_SETS`. Return our score and the stock J on DAVIS."""
    results_by_set = {}
    rows = []
    for clip_set, load_clips in CLIP_SETS.items():
        results = []
        stock_jaccards = []
        gaps = []
        for clip in load_clips():
            results.append(track_clip(settings, clip))
            stock_jaccards.append(compute_stock_jaccard(stock, clip_set, clip) if stock else np.nan)
            gaps.append((stock_jaccards[-1] - results[-1].jaccard, clip.name))
        score = aggregate_results(results)
        stock_jaccard = float(np.mean(stock_jaccards))
        results_by_set[clip_set] = (score, stock_jaccard)
        largest_gap, worst_clip = max(gaps)
        jaccard_cells = (f"{score.jaccard:.3f}", f"{stock_jaccard:.3f}", f"{largest_gap:.3f} ({worst_clip})")
        rows.append((clip_set, *jaccard_cells, f"{score.frame_seconds * 1e3:.0f}"))
    print_table(("Clips", "Our J", "Stock J", "Largest gap on a clip", "Our ms per frame"), rows)
    return results_by_set["davis"]


def measure_multi_object_cost(settings: Settings) -> None:
    mosaic = load_mosaic_clip()
    object_ids = range(1, 6)
    single_score = aggregate_results([track_clip(settings, mosaic, [object_id]) for object_id in object_ids])
    joint_score = aggregate_results([track_clip(settings, mosaic, object_ids)])
    rows = [
        (name, f"{jaccard:.3f}", f"{seconds * 1e3:.0f}", f"{seconds / single_score.frame_seconds:.2f}")
        for name, (jaccard, seconds) in (("One at a time", single_score), ("Five at once", joint_score))
    ]
    print_table(("Mosaic of five clips", "J", "ms per frame", "Cost"), rows)


def measure_frame_seconds(process_image: Callable[[np.ndarray], object], clip: Clip) -> float:
    """Return the mean time per frame, after the prompted frame and a warm-up."""
    images = clip.images[1:]
    for image in images[:THESIS_WARMUP_FRAME_COUNT]:
        process_image(image)
    timed_images = images[THESIS_WARMUP_FRAME_COUNT:][:THESIS_TIMED_FRAME_COUNT]
    start_time = time.perf_counter()
    for image in timed_images:
        process_image(image)
    return (time.perf_counter() - start_time) / len(timed_images)


def measure_stock_deaot(clip: Clip, checkpoint: Path, device: str) -> float:
    """Time the first frames, which are the fastest, because the authors' memory grows without bound."""
    stock = StockDeaot(checkpoint, THESIS_VARIANT, device)
    stock.add_reference_frame(clip.images[0], clip.labels[0], len(clip.object_ids))
    return measure_frame_seconds(lambda image: stock.update_memory(stock.predict_labels(image)), clip)


def measure_our_deaot(clip: Clip, checkpoint: Path, backend: Backend) -> float:
    tracker = DeaotTracker(checkpoint, THESIS_VARIANT, backend)
    for object_id in clip.object_ids:
        tracker.add(object_id, clip.images[0], clip.get_mask(0, object_id))
    return measure_frame_seconds(lambda image: tracker.track(image, {}), clip)


def measure_thesis_models(clip: Clip, directory: Path, device: str) -> ThesisFrameSeconds:
    """Use seeded DeAOT weights, which take the same time as trained ones."""
    settings = load_settings("thesis", device=device)
    backend = Backend.select(settings)
    checkpoint = write_seeded_checkpoint(THESIS_VARIANT, directory / "deaot.pth")
    learner = Learner(settings)
    return ThesisFrameSeconds(
        backbone=measure_frame_seconds(lambda image: learner.embed_crops([extract_crop(image)]), clip),
        stock_tracker=measure_stock_deaot(clip, checkpoint, backend.device),
        our_tracker=measure_our_deaot(clip, checkpoint, backend),
    )


def print_davis_table(scores: dict[str, Score], thesis: ThesisFrameSeconds) -> None:
    thesis_scores = {
        "The authors' R50-DeAOT-L, and DINOv2 on each frame": Score(np.nan, thesis.stock_tracker + thesis.backbone),
        "The authors' R50-DeAOT-L alone": Score(np.nan, thesis.stock_tracker),
        "Our R50-DeAOT-L alone": Score(np.nan, thesis.our_tracker),
    }
    rows = [
        (name, f"{jaccard:.3f}", f"{seconds * 1e3:.0f}", f"{seconds / scores['default'].frame_seconds:.1f}")
        for name, (jaccard, seconds) in (scores | thesis_scores).items()
    ]
    print_table(("DAVIS", "J", "ms per frame", "Time relative to default"), rows)


def plot_speed_and_accuracy(scores: dict[str, Score], thesis_frame_seconds: float, path: Path) -> None:
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, (jaccard, seconds) in scores.items():
        axes.plot(1 / seconds, jaccard, "o", color="tab:gray" if name == STOCK_NAME else "tab:blue")
        axes.annotate(name, (1 / seconds, jaccard), (0, 8), textcoords="offset points", ha="center", fontsize=9)
    axes.axvline(1 / thesis_frame_seconds, linestyle=":", color="tab:blue")
    axes.annotate(" thesis (J unmeasured)", (1 / thesis_frame_seconds, 0.855), fontsize=9)
    axes.set(xscale="log", xlabel="frames per second", ylabel="mean J on DAVIS", ylim=(0.85, 0.97), xmargin=0.15)
    figure.savefig(path, dpi=100)


def main(directory: Path, device: str, plot_path: Path | None, score_stock: bool) -> None:
    default_settings, accurate_settings = (
        load_settings(profile, device=device, mode="prompt", store=str(directory / "classes.sqlite3"))
        for profile in ("default", "accurate")
    )
    davis_clips = list(load_davis_clips())
    backend = Backend.select(default_settings)
    print(f"Ours runs on {backend}; torch uses {torch.get_num_threads()} threads\n")
    # Teach one class, so that the timings include classification.
    Pipeline(default_settings).recogniser.teach("swan", davis_clips[0].images[::10])

    stock = StockSam2(default_settings.sam2_model, backend.device)
    default_score, stock_jaccard = compare_clip_sets(default_settings, stock if score_stock else None)
    measure_multi_object_cost(default_settings)
    scores = {
        "default": default_score,
        "accurate": aggregate_results([track_clip(accurate_settings, clip) for clip in davis_clips]),
        STOCK_NAME: Score(stock_jaccard, stock.measure_frame_seconds(davis_clips[0])),
    }
    thesis = measure_thesis_models(davis_clips[0], directory, device)
    print_davis_table(scores, thesis)
    if plot_path:
        plot_speed_and_accuracy(scores, thesis.our_tracker + thesis.backbone, plot_path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("--no-stock-j", action="store_true", help="skip the stock J: hours on two cores, until cached")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory), arguments.device, arguments.plot, not arguments.no_stock_j)
