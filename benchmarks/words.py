"""Suggested names and text search on the labelled data: python -m benchmarks.words names|search|fit|time"""

import argparse
import resource
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import words_data
from benchmarks.report import print_table
from benchmarks.words_data import ABSENT_TEXTS, ACCEPTED_NAMES, Scene, is_present
from sals_ros.core.mask import Mask
from sals_ros.core.settings import load_settings
from sals_ros.evaluation.benchmark.timing import measure_median_ms, measure_seconds
from sals_ros.io.message_decoding import decode_image
from sals_ros.open_vocabulary.finder import Finder
from sals_ros.open_vocabulary.matching import RegionEvidence

THUMBNAILS_PER_CLASS = 8
MIN_HIT_PRECISION = 0.5  # fraction of a region that the class must cover
MIN_FIT_PRECISION = 0.75  # higher, so that the rule prefers masks without background
REGULARIZATION = 0.1


def format_mean(values: list, specification: str = ".0%") -> str:
    return format(np.mean(values), specification) if values else "-"


def rank_own_names(embeddings: np.ndarray, names: list[str]) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "vocabulary.txt")
        path.write_text("\n".join(names))
        return Finder(load_settings(vocabulary=str(path))).rank_names(embeddings, ())


def measure_names(finder: Finder) -> None:
    rows = []
    accuracies = []
    for title, thumbnails in words_data.load_thumbnail_sets(THUMBNAILS_PER_CLASS).items():
        names = [name for name, _ in thumbnails]
        embeddings = np.stack([finder.embed_crop(decode_image(jpeg)) for _, jpeg in thumbnails])
        rankings = zip(names, finder.rank_names(embeddings, ()), rank_own_names(embeddings, names), strict=True)
        outcomes = [
            (bool({name, *ACCEPTED_NAMES.get(name, ())} & set(default)), name in default, name in own, name == own[0])
            for name, default, own in rankings
        ]
        accuracies.append(np.mean(outcomes, 0))
        rows.append((title, len(set(names)), len(names), *(f"{accuracy:.0%}" for accuracy in accuracies[-1])))
    rows.append(("Mean of the sets", "", "", *(f"{accuracy:.0%}" for accuracy in np.mean(accuracies, 0))))
    header = ("Default vocabulary, top 3", "The same, exact name", "Own names, top 3", "Own names, top 1")
    print_table(("Set", "Classes", "Thumbnails", *header), rows)


def iterate_queries(scene: Scene, index: int) -> Iterator[tuple[str, Mask | None]]:
    """Yield each class that is present with its mask, then two absent classes of the set and two foreign things."""
    yield from ((name, mask) for name, mask in scene.masks.items() if is_present(mask))
    absent_names = [name for name, mask in scene.masks.items() if mask is None]
    yield from ((name, None) for name in absent_names[index % 2 :: 2][:2])
    yield from ((text, None) for text in ABSENT_TEXTS[index % 6 :: 6])


def is_inside(mask: Mask, expected: Mask | None, min_precision: float) -> bool:
    return expected is not None and mask.count_overlap(expected) > min_precision * mask.area


def score_searches(finder: Finder, scenes: list[Scene]) -> dict[str, list]:
    results: dict[str, list] = {"hit": [], "wrong": [], "iou": [], "absent": [], "foreign": []}
    for index, scene in enumerate(scenes):
        for text, expected in iterate_queries(scene, index):
            masks = [match.mask for match in finder.find(scene.image, text)]
            if expected is None:
                results["foreign" if text in ABSENT_TEXTS else "absent"].append(bool(masks))
                continue
            is_hit = bool(masks) and is_inside(masks[0], expected, MIN_HIT_PRECISION)
            results["hit"].append(is_hit)
            results["wrong"].append(bool(masks) and not is_hit)
            if is_hit:
                results["iou"].append(Mask.from_array(np.any([mask.to_array() for mask in masks], 0)).iou(expected))
    return results


def measure_search(finder: Finder) -> None:
    results = {title: score_searches(finder, scenes) for title, scenes in words_data.load_test_scenes().items()}
    results["All"] = {key: [value for row in results.values() for value in row[key]] for key in results["eth80"]}
    rows = [
        (
            title,
            len(row["hit"]),
            format_mean(row["hit"]),
            format_mean(row["wrong"]),
            format_mean(row["iou"], ".2f"),
            *(f"{sum(row[key])} of {len(row[key])}" for key in ("absent", "foreign")),
        )
        for title, row in results.items()
    ]
    header = ("Present", "Hit", "Wrong region", "IoU of hits", "Absent classes found", "Foreign things found")
    print_table(("Set", *header), rows)


def fit_weights(finder: Finder) -> None:
    """Print the constants of `open_vocabulary/matching.py`, from the calibration scenes only."""
    samples = [
        (evidence, is_inside(mask, expected, MIN_FIT_PRECISION))
        for scenes in words_data.load_calibration_scenes().values()
        for index, scene in enumerate(scenes)
        for text, expected in iterate_queries(scene, index)
        for mask, evidence in finder.list_candidates(scene.image, text)
    ]
    model = LogisticRegression(alpha=REGULARIZATION, max_iter=1000).fit(*zip(*samples, strict=True))
    weights = RegionEvidence(*model.coef_[0].round(2).tolist())
    print(f"{len(samples)} regions: {weights}, intercept={model.intercept_[0]:.2f}")


def measure_time(finder: Finder) -> None:
    """Every search is on another frame, so none reuses features."""
    scenes = words_data.load_davis_scenes(2)
    load_seconds = measure_seconds(finder.load_models)
    search_ms = measure_median_ms(partial(finder.find, scene.image, next(iter(scene.masks))) for scene in scenes)
    suggestion_ms = measure_median_ms(partial(finder.suggest_names, scene.image[:128, :128]) for scene in scenes)
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row = (finder.backend, *(f"{value:.2f}" for value in (load_seconds, search_ms / 1e3, suggestion_ms / 1e3)))
    header = ("Backend", "Loading (s)", "A search (s)", "A suggestion (s)", "Peak memory (GB)")
    print_table(header, [(*row, f"{peak_gigabytes:.1f}")])


def main() -> None:
    benchmarks = {"names": measure_names, "search": measure_search, "fit": fit_weights, "time": measure_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    benchmarks[parser.parse_args().benchmark](Finder(load_settings()))


if __name__ == "__main__":
    main()
