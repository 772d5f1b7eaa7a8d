"""Exporting an annotation: a CSV, crops by class, label images, COCO JSON and an overlay video."""

import json
import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TextIO

from sals_ros.annotation.labeling import TrackletLabeler
from sals_ros.annotation.rendering import draw_labels, list_objects
from sals_ros.annotation.storage.database import Detection
from sals_ros.core.class_mask import UNLABELED, rasterize_objects
from sals_ros.core.crop import extract_crop
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, encode_jpeg, get_shape
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject
from sals_ros.io.csv_io import escape_cell, open_csv_writer
from sals_ros.io.label_files import MODEL_LABELED
from sals_ros.io.labels import write_labels
from sals_ros.io.recording import Recording
from sals_ros.visualization.video import VideoWriter

NOTICE = f"The masks here are {MODEL_LABELED}. A person named some things; a model carried the names to the rest.\n"
SUBDIRECTORIES = ("crops", "images", "labels")
OVERLAY_NAME = "overlay.mp4"
MAX_NAME_BYTES = 250
JPEG_QUALITY = 95


def escape_directory_name(name: str) -> str:
    """Percent-encode the characters that could escape or hide the directory, or that Windows forbids."""
    escaped = re.sub(r'[%/\\:*?"<>|]|^\.|[. ]$', lambda match: f"%{ord(match[0]):02X}", name)
    return escaped.encode()[:MAX_NAME_BYTES].decode(errors="ignore")


def export_annotation(labeler: TrackletLabeler, recording: Recording, directory: Path) -> Iterator[bool]:
    """Write into the empty `directory`. Yield, for each frame, whether it has a label."""
    classes = sorted({tracklet.known_class for tracklet in labeler.tracklets.values() if tracklet.known_class})
    if len(classes) > UNLABELED:
        raise SalsError(f"{len(classes)} classes occur, but label images hold {UNLABELED}; merge or forget some")
    label_ids = {known_class.id: index for index, known_class in enumerate(classes)}
    for name in SUBDIRECTORIES:
        (directory / name).mkdir()
    (directory / "classes.txt").write_text("".join(f"{known_class.name}\n" for known_class in classes), "utf-8")
    source_name = escape_directory_name(recording.path.resolve().stem)
    with (
        open_csv_writer(directory / "labels.csv", ("frame", "label", "source")) as csv_writer,
        (directory / "coco.json").open("w") as coco_file,
        closing(VideoWriter(directory / OVERLAY_NAME)) as video,
    ):
        coco_writer = CocoWriter(coco_file)
        for index, frame in recording:
            detections = labeler.database.get_detections(index)
            objects = list_objects(labeler, detections.values())
            video.write(frame.stamp, draw_labels(frame.image, objects, f"frame {index}"))
            for seen, (detection, mask) in zip(objects, detections.values(), strict=True):
                if seen.label:
                    coco_writer.add_annotation(index, label_ids[seen.class_id] + 1, detection, mask)
                    if detection.is_gazed:
                        csv_writer.writerow((index, escape_cell(seen.label), "model-labelled"))
            if labeled_objects := [seen for seen in objects if seen.label]:
                write_frame_files(directory, index, frame, labeled_objects, label_ids, source_name)
            yield bool(labeled_objects)
        coco_writer.write_footer([known_class.name for known_class in classes])
    (directory / "NOTICE.txt").write_text(NOTICE)


def write_frame_files(
    directory: Path, index: int, frame: Frame, objects: list[SeenObject], label_ids: dict[int, int], source_name: str
) -> None:
    (directory / f"images/{index:06}.jpg").write_bytes(encode_jpeg(frame.image, JPEG_QUALITY))
    labels = rasterize_objects(objects, get_shape(frame.image), lambda seen: label_ids[seen.class_id], UNLABELED)
    write_labels(directory / f"labels/{index:06}.png", labels)
    for seen in objects:
        crop_directory = directory / "crops" / escape_directory_name(seen.label or "") / source_name
        crop_directory.mkdir(parents=True, exist_ok=True)
        crop = encode_jpeg(extract_crop(frame.image, seen.mask), JPEG_QUALITY)
        (crop_directory / f"{index:06}_{seen.track_id}.jpg").write_bytes(crop)


class CocoWriter:
    """Streams the annotations, because a long recording's masks do not fit in memory."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._annotation_count = 0
        self._image_shapes: dict[int, tuple[int, int]] = {}
        file.write('{"annotations": [\n')

    def add_annotation(self, image_id: int, category_id: int, detection: Detection, mask: Mask) -> None:
        separator = ",\n" if self._annotation_count else ""
        self._annotation_count += 1
        self._image_shapes[image_id] = mask.shape
        annotation = {
            "id": self._annotation_count,
            "image_id": image_id,
            "category_id": category_id,
            "track_id": detection.track_id,
            "iscrowd": 0,
            "area": mask.area,
            "bbox": [*mask.box[:2], mask.box.width, mask.box.height],
            "segmentation": {"size": mask.shape, "counts": detection.rle_counts},
        }
        self._file.write(separator + json.dumps(annotation))

    def write_footer(self, class_names: list[str]) -> None:
        sections = {
            "info": {"description": NOTICE.strip()},
            "categories": [{"id": category_id, "name": name} for category_id, name in enumerate(class_names, 1)],
            "images": [
                {"id": image_id, "file_name": f"images/{image_id:06}.jpg", "width": width, "height": height}
                for image_id, (height, width) in self._image_shapes.items()
            ],
        }
        self._file.write("\n], " + json.dumps(sections)[1:])
