"""Label images, in which each pixel is a class id."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError
from sals_ros.io.label_files import MODEL_LABELED, LabelFile, read_label_file

MAX_DARK_GRAY = 64  # a palette of darker greys is not meant for display
MAX_EDGE_ID_COUNT = 32


def read_labels(
    path: Path, class_count: int = UNLABELED, ignore_id: int | None = None, image_path: Path | None = None
) -> np.ndarray:
    """Return HxW uint8 ids below `class_count`, or UNLABELLED. `image_path` is the image that `path` annotates."""
    file = read_label_file(path, image_path)
    if file.is_lossy:
        raise SalsError(f"{path} is not a usable label image: JPEG and other lossy formats blur ids; save it as PNG")
    ignored_ids = [UNLABELED] if ignore_id is None else [UNLABELED, ignore_id]
    ids = file.samples[..., 0]
    if file.palette is not None:
        ids = resolve_palette(path, ids, file.palette, class_count, ignored_ids)
    ignored = np.isin(ids, ignored_ids) | find_transparent_pixels(path, file)
    if file.samples.shape[2] > 1 and (file.samples != file.samples[..., :1]).any():
        raise SalsError(f"{path} holds colours; a label image holds one class id per pixel")
    if ids.dtype.kind == "f" and (ids != np.rint(ids)).any():
        raise SalsError(f"{path} holds fractions; a label image holds one integer class id per pixel")
    invalid_ids = ids[~ignored & ((ids >= class_count) | (ids < 0))]
    if invalid_ids.size:
        raise SalsError(
            f"{path} holds id {invalid_ids.max()}, but the classes have ids 0 to {class_count - 1}; "
            "add it to the class list, or set it as the ignore id"
        )
    labels = np.ascontiguousarray(ids, np.uint8).copy()
    labels[ignored] = UNLABELED
    if has_blended_edges(labels):
        raise SalsError(f"{path} has anti-aliased edges, which blend class ids; export it without interpolation")
    return labels


def resolve_palette(
    path: Path, indices: np.ndarray, palette: np.ndarray, class_count: int, ignored_ids: list[int]
) -> np.ndarray:
    """Return `indices`, unless the palette's greys are the ids: PNG optimisers store a grey image in that form."""
    grays = palette[:, 0]
    used_grays = grays[: int(indices.max()) + 1]
    if (palette != palette[:, :1]).any() or len(set(used_grays)) < len(used_grays):
        return indices
    if used_grays.tolist() in ([0, 255], list(range(len(used_grays)))):
        return indices
    highest_gray = grays[~np.isin(grays, ignored_ids)].max(initial=0)
    if highest_gray >= class_count:
        return indices
    if highest_gray >= MAX_DARK_GRAY and len(used_grays) <= class_count:
        raise SalsError(f"{path} has a grey palette, so its ids may be the indices or the greys; save it as greyscale")
    return grays[indices]


def find_transparent_pixels(path: Path, file: LabelFile) -> np.ndarray | bool:
    """Return the pixels that alpha leaves unlabelled. An alpha that depends only on the id is for display."""
    if file.alpha is None or file.palette is not None:
        return False
    ids = file.samples[..., 0]
    if ids.min() == ids.max():
        raise SalsError(f"{path} varies only in its alpha channel; a label image holds class ids as grey levels")
    transparent = file.alpha <= file.alpha.max() / 2
    return transparent if np.isin(ids[transparent], np.unique(ids[~transparent])).any() else False


def has_blended_edges(labels: np.ndarray) -> bool:
    """Return whether many ids occur only in lines under three pixels wide, as interpolation produces."""
    present = np.bincount(labels.ravel(), minlength=256) > 0
    if present.sum() <= MAX_EDGE_ID_COUNT:
        return False
    interior = cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) == 0
    return len(np.unique(labels[interior])) < int(present.sum()) / 4


def write_labels(path: Path, labels: np.ndarray) -> None:
    """Write a PNG whose comment marks it as model-labelled, which distinguishes it from the user's files."""
    metadata = PngImagePlugin.PngInfo()
    metadata.add_text("Comment", MODEL_LABELED)
    Image.fromarray(labels).save(path, "PNG", pnginfo=metadata, compress_level=1)


def resize_labels(labels: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.resize(labels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
