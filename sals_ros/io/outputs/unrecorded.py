"""Recognition of the outputs of release 0.3, which wrote no manifest, by their format."""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from sals_ros.core.class_mask import UNLABELED
from sals_ros.io.labels import MODEL_LABELED
from sals_ros.io.outputs.directory import match_names

HEAD_BYTE_COUNT = 65_536
RESULT_KEYS = ["frame", "stamp", "ms", "objects"]


def has_marker(path: Path, marker: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return marker.encode() in file.read(HEAD_BYTE_COUNT)


def read_json_object(path: Path) -> dict:
    """Return an empty dictionary unless `path` is a JSON object."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def find_report_files(directory: Path, keys: Collection[str], names: Sequence[str] = ()) -> list[str]:
    """Return `metrics.json` and `names`, if `metrics.json` has all of `keys`."""
    return ["metrics.json", *names] if read_json_object(directory / "metrics.json").keys() >= set(keys) else []


def find_sequence_report_files(directory: Path) -> list[str]:
    markers = {"report.html": "<title>sals_ros evaluation", "frames.csv": "input,frame,truth,label,score,asked\r\n"}
    names = [name for name, marker in markers.items() if has_marker(directory / name, marker)]
    return find_report_files(directory, ("accuracy_as_thesis", "sequences"), names)


def find_demo_files(directory: Path) -> list[str]:
    if not has_marker(directory / "walk/metadata.yaml", "/camera/truth/compressed"):
        return []
    walk_files = [f"walk/{name}" for name in ("metadata.yaml", "walk.db3", "classes.sqlite3")]
    return [*walk_files, "truth.csv", "overlay.mp4", "sensors.safetensors", "colour.jpg", "grey.jpg"]


def find_run_files(directory: Path) -> list[str]:
    """Return the outputs that `results.jsonl` describes, or none if it is not in the format of `sals run`."""
    names = ["results.jsonl", "overlay.mp4"]
    try:
        with (directory / "results.jsonl").open(encoding="utf-8") as lines:
            for line in lines:
                result = json.loads(line)
                if list(result) != RESULT_KEYS:
                    return []
                name = f"masks/{result['frame']:06}.png"
                if matches_boxes(directory / name, [item["box"] for item in result["objects"] if item["box"]]):
                    names.append(name)
    except (OSError, ValueError, TypeError, KeyError):
        return []
    if has_marker(directory / "bag/metadata.yaml", MODEL_LABELED):
        names += ["bag/metadata.yaml", *match_names(directory, "bag/bag*.db3")]
    return names if len(names) > 2 else []


def matches_boxes(path: Path, boxes: list[list[int]]) -> bool:
    """Return whether the non-zero pixels of the mask at `path` have the same bounds as `boxes`."""
    mask = cv2.imread(str(path), cv2.IMREAD_UNCHANGED) if path.is_file() else None
    if mask is None or mask.ndim != 2:
        return False
    x, y, width, height = cv2.boundingRect((mask > 0).view(np.uint8))
    if not boxes:
        return width == 0
    return [x, y, x + width, y + height] == [*np.min(boxes, 0)[:2], *np.max(boxes, 0)[2:]]


def find_prediction_files(directory: Path) -> Iterator[str]:
    """Yield model-labelled images, except those that `sals annotate` may have written: they have the same format."""
    if (directory.resolve().parent / "annotation.sqlite3").exists() and directory.resolve().name == "labels":
        return
    for path in directory.glob("*.png"):
        if has_marker(path, MODEL_LABELED) and not resembles_annotation_label(path):
            yield path.name


def resembles_annotation_label(path: Path) -> bool:
    if not (path.stem.isdecimal() and len(path.stem) == 6):
        return False
    with Image.open(path) as image:
        return UNLABELED in np.asarray(image)
