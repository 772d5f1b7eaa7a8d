"""Running the sequence experiment over labelled recordings, and writing its reports."""

import json
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg
from sals_ros.core.progress import Progress
from sals_ros.core.settings import Settings
from sals_ros.evaluation.report import write_report
from sals_ros.evaluation.sequence import Crops, LabeledSequence, evaluate_sequence, sample_crops, teach_samples
from sals_ros.evaluation.sequence_metrics import SequenceMetrics, classify_outcome, summarize_sequences
from sals_ros.evaluation.terrain_metrics import TerrainMetrics
from sals_ros.io.csv_io import escape_cell, open_csv_writer
from sals_ros.mapping.terrain import Terrain
from sals_ros.pipeline import Pipeline
from sals_ros.recognition.storage.database import copy_store
from sals_ros.replay.terrain_stage import describe_terrain
from sals_ros.visualization.terrain_view import MAX_PANEL_WIDTH, draw_ground_result
from sals_ros.visualization.video import VideoWriter

FRAME_COLUMNS = ("input", "frame", "truth", "label", "score", "asked", "outcome")
TERRAIN_FIELDS = tuple(describe_terrain(Terrain("")))
TERRAIN_COLUMNS = ("stamp", "terrain_truth", *(f"terrain_{name}" for name in TERRAIN_FIELDS))
OUTPUT_NAMES = ("frames.csv", "metrics.json", "report.html")
VIDEO_PATTERNS = ("terrain.mp4", "terrain_[0-9]*.mp4")
VIEW_JPEG_QUALITY = 70


def collect_samples(
    sequences: Sequence[LabeledSequence], prior_classes: Collection[str], settings: Settings, progress: Progress
) -> list[Crops]:
    """Return each sequence's crops for teaching the others: of `prior_classes`, or of all if that is empty."""
    class_keys = {get_name_key(normalize_name(name)) for name in prior_classes}
    samples = [
        sample_crops(progress(recording, f"Sampling {name}", recording.frame_count), truth, class_keys, settings)
        for name, recording, truth, _ in sequences
        if truth
    ]
    if missing := class_keys - {get_name_key(name) for sample in samples for name in sample}:
        raise SalsError(f"the prior class '{missing.pop()}' is under the gaze point in no input")
    return samples


def evaluate_sequences(
    sequences: Sequence[LabeledSequence], samples: list[Crops], settings: Settings, directory: Path, progress: Progress
) -> dict[str, Any]:
    """Write the reports into `directory`. With `samples`, ignore the user's classes: they may leak a sequence."""
    all_metrics = []
    columns = FRAME_COLUMNS + TERRAIN_COLUMNS * any(sequence.recording.has_depth for sequence in sequences)
    with (
        tempfile.TemporaryDirectory(dir=directory) as store_directory,
        open_csv_writer(directory / "frames.csv", columns) as csv_writer,
    ):
        for index, sequence in enumerate(sequences):
            store_path = Path(store_directory, f"{index}.sqlite3")
            if not samples:
                copy_store(settings.store_path, store_path)
            pipeline = Pipeline(settings.model_copy(update={"store": str(store_path)}))
            teach_samples(pipeline.recogniser, samples[:index] + samples[index + 1 :])
            prior_keys = {get_name_key(known_class.name) for known_class in pipeline.recogniser.store.get_classes()}
            metrics = SequenceMetrics(
                sequence.name, prior_keys, file_names=[path.name for path in sequence.recording.files]
            )
            video_path = directory / ("terrain.mp4" if len(sequences) == 1 else f"terrain_{index}.mp4")
            rows = generate_rows(pipeline, sequence, metrics, video_path)
            for row in progress(rows, "Scoring", sequence.recording.frame_count):
                csv_writer.writerow([index, *row, *[""] * (len(columns) - 1 - len(row))])
            all_metrics.append(metrics)
    summary = summarize_sequences(all_metrics) | {"sequences": [metrics.compute_summary() for metrics in all_metrics]}
    (directory / "metrics.json").write_text(json.dumps(summary, indent=1))
    write_report(summary, all_metrics, directory / "report.html")
    return summary


def generate_rows(
    pipeline: Pipeline, sequence: LabeledSequence, metrics: SequenceMetrics, video_path: Path
) -> Iterator[list[Any]]:
    """Yield each frame's cells of frames.csv after `input`. With depth, also score the terrain and write its video."""
    with closing(VideoWriter(video_path)) as video:
        for frame, objects, truth, prediction in evaluate_sequence(pipeline, sequence, metrics):
            index = prediction.frame
            labels = map(escape_cell, (truth.label if truth else "", prediction.answer or ""))
            outcome = classify_outcome(truth.label, prediction.answer) if truth else ""
            row = [index, *labels, f"{prediction.score:.4f}", int(prediction.is_queried), outcome]
            if ground := pipeline.ground:
                overlay = pipeline.draw_objects(frame, objects, MAX_PANEL_WIDTH)
                view = draw_ground_result(index, frame, overlay, ground, pipeline.settings)
                video.write(frame.stamp, view)
                terrain_truth = sequence.terrain_truth.get_label(index, frame.stamp) if sequence.terrain_truth else ""
                metrics.terrain = metrics.terrain or TerrainMetrics()
                metrics.terrain.add(index, ground.terrain, terrain_truth, partial(encode_jpeg, view, VIEW_JPEG_QUALITY))
                row += [f"{frame.stamp / 1e9:.6f}", terrain_truth, *format_terrain_cells(ground.terrain)]
            yield row


def format_terrain_cells(terrain: Terrain) -> list[Any]:
    """Return the cells of `TERRAIN_FIELDS`. NaN is an empty cell."""
    fields: dict[str, Any] = describe_terrain(terrain) | {"walkable": int(terrain.walkable)}
    fields |= {name: escape_cell(fields[name]) for name in ("label", "gait")}
    return [fields[name] for name in TERRAIN_FIELDS]
