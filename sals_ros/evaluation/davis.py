"""Tracker evaluation on datasets with the DAVIS layout."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, format_size
from sals_ros.core.mask import Mask
from sals_ros.core.prompt import Prompt
from sals_ros.io.image_paths import list_images
from sals_ros.io.label_pairs import index_by_stem
from sals_ros.io.labels import read_labels
from sals_ros.io.recording import open_recording
from sals_ros.tracking.session import TrackingSession


def find_clips(directory: Path) -> dict[str, tuple[Path, Path]]:
    """Return the image directory and the mask directory of each clip, by clip name."""
    if (directory / "JPEGImages").is_dir():
        resolution = "480p" if (directory / "JPEGImages" / "480p").is_dir() else ""
        image_root = directory / "JPEGImages" / resolution
        mask_root = directory / "Annotations" / resolution
        candidates = {clip.name: (clip, mask_root / clip.name) for clip in sorted(image_root.iterdir())}
    else:
        clip_directories = [directory, *sorted(directory.iterdir())]
        candidates = {clip.name: (clip / "images", clip / "masks") for clip in clip_directories}
    clips = {name: paths for name, paths in candidates.items() if all(path.is_dir() for path in paths)}
    if not clips:
        raise SalsError(f"{directory} holds neither JPEGImages/ and Annotations/, nor <clip>/images and <clip>/masks")
    return clips


def read_labeled_frames(image_directory: Path, mask_directory: Path) -> Iterator[tuple[Frame, np.ndarray | None]]:
    """Yield each frame with its HxW object ids, or with None if it has no mask file."""
    recording = open_recording(image_directory)
    mask_paths = index_by_stem(list_images(mask_directory))
    is_binary = None
    for frame_index, frame in recording:
        path = mask_paths.get(recording.stems[frame_index])
        if path is None:
            yield frame, None
            continue
        truth = read_labels(path, image_path=recording.files[frame_index])
        if truth.shape != frame.image.shape[:2]:
            raise SalsError(f"{path} is {format_size(truth.shape)}, but its image is {format_size(frame.image.shape)}")
        if is_binary is None and truth.any():  # 255 is the object in DAVIS 2016, and unlabelled in DAVIS 2017
            is_binary = bool(np.isin(truth, (0, UNLABELED)).all())
        yield frame, (truth > 0).view(np.uint8) if is_binary else truth


def track_clip(session: TrackingSession, image_directory: Path, mask_directory: Path) -> Iterator[dict[int, float]]:
    """Prompt each object with its first true mask. For each frame, yield the IoU of the objects prompted earlier."""
    track_ids: dict[int, int] = {}  # by object id
    for frame, truth in read_labeled_frames(image_directory, mask_directory):
        masks = session.step(frame)
        if truth is None:
            yield {}
            continue
        yield {
            object_id: compute_object_iou(masks[track_id], truth, object_id)
            for object_id, track_id in track_ids.items()
        }
        for object_id in np.flatnonzero(np.bincount(truth.ravel())).tolist():
            if object_id not in (0, UNLABELED, *track_ids):
                track_ids[object_id] = session.prompt(Prompt(mask=Mask.from_array(truth == object_id)))


def compute_object_iou(mask: Mask | None, truth: np.ndarray, object_id: int) -> float:
    """Return the IoU of `mask` with `object_id` in the HxW label image `truth`, ignoring unlabelled pixels."""
    prediction = mask.to_array() & (truth != UNLABELED) if mask else np.zeros(truth.shape, bool)
    return compute_jaccard(prediction, truth == object_id)


def compute_jaccard(prediction: np.ndarray, truth: np.ndarray) -> float:
    """Return the IoU of two boolean arrays, or 1 if both are empty."""
    union = np.count_nonzero(prediction | truth)
    return np.count_nonzero(prediction & truth) / union if union else 1.0
