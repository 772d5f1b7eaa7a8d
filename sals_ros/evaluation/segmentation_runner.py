"""An evaluation of the dense labels, from files to `metrics.json` and `report.html`."""

import json
import tempfile
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from sals_ros.core.errors import add_error_context
from sals_ros.core.progress import Progress
from sals_ros.core.settings import Settings
from sals_ros.evaluation.segmentation import SegmentationMetrics, evaluate_examples
from sals_ros.evaluation.templates import render_template
from sals_ros.io.class_lists import group_class_ids, read_class_names
from sals_ros.io.label_pairs import find_pairs
from sals_ros.io.labeled_images import read_examples
from sals_ros.io.outputs.directory import open_output_directory
from sals_ros.mapping.stored_policy import load_policy_classes
from sals_ros.mapping.traversability import TerrainTable, TraversabilityPolicy
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.storage.database import copy_store
from sals_ros.segmentation.few_shot.segmenter import Segmenter

METRIC_TITLES = {
    "miou": "mIoU",
    "accuracy": "Taught pixels right",
    "unknown": "Unknown",
    "untaught_called_unknown": "Untaught called unknown",
    "hazard_called_ground": "Hazard called ground",
    "ground_kept": "Ground kept",
}


class LabeledDirectory(NamedTuple):
    images: Path
    labels: Path
    class_list: Path
    ignore_id: int | None


def find_walkable_names(store: ClassStore, table: TerrainTable) -> list[str]:
    policy = TraversabilityPolicy(table)
    load_policy_classes(policy, store)
    decisions = [policy.decide_gait(known.id) for known in store.get_classes()]
    return [decision.label for decision in decisions if not decision.reason]


def run_evaluation(
    settings: Settings,
    dataset: LabeledDirectory,
    output_directory: Path,
    ground_names: Sequence[str],
    hazard_names: Sequence[str],
    progress: Progress,
) -> dict[str, Any]:
    """Score a copy of the store, write the results and return the summary."""
    names = read_class_names(dataset.class_list)
    with add_error_context(dataset.class_list):
        ids_by_name = group_class_ids(names, dataset.ignore_id)
    pairs = find_pairs(dataset.images, dataset.labels)
    inputs = [dataset.class_list, *chain.from_iterable(pairs)]
    with (
        open_output_directory(
            output_directory, "eval segmentation", ["metrics.json", "report.html"], inputs
        ) as outputs,
        outputs.stage_files() as staging,
        tempfile.TemporaryDirectory() as store_directory,
    ):
        store_path = Path(store_directory, "classes.sqlite3")
        copy_store(settings.store_path, store_path)
        segmenter = Segmenter(settings.model_copy(update={"store": str(store_path)}))
        with closing(segmenter.store.database):
            ground_names = ground_names or find_walkable_names(segmenter.store, TerrainTable.read(settings.terrains))
            metrics = SegmentationMetrics(ids_by_name, segmenter.names, ground_names, hazard_names)
            examples = read_examples(progress(pairs, "Scoring"), len(names), dataset.ignore_id, names)
            summary, worst_images = evaluate_examples(segmenter, examples, metrics)
        (staging / "metrics.json").write_text(json.dumps(summary, indent=1))
        page = render_template(
            "segmentation_report.html", metrics=summary, titles=METRIC_TITLES, worst_images=worst_images
        )
        (staging / "report.html").write_text(page, "utf-8")
    return summary
