"""Lessons and rejections from files: whole images, regions of images, and label images."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sals_ros.core.crop import extract_crop
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.frame import get_shape, limit_size
from sals_ros.core.mask import Mask
from sals_ros.core.progress import Progress
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import Settings
from sals_ros.io.class_lists import group_class_ids, read_class_names
from sals_ros.io.image_paths import find_images, read_image
from sals_ros.io.label_pairs import find_pairs
from sals_ros.io.labeled_images import read_example, read_examples
from sals_ros.io.mask_files import read_mask
from sals_ros.io.message_decoding import to_rgb
from sals_ros.recognition.recogniser import MAX_LESSON_VIEWS, MAX_REJECTION_VIEWS, Recogniser, check_region
from sals_ros.recognition.storage.class_store import KnownClass
from sals_ros.recognition.views import View
from sals_ros.segmentation.few_shot.segmenter import Segmenter

logger = logging.getLogger(__name__)
MAX_IMAGE_SIDE = 1280  # pixels; bounds the memory of a lesson from many large images
MIN_AREA_FRACTION = 0.002  # of a label image; a smaller region is used only if its class has no larger one


def subsample[T](items: Sequence[T], max_count: int) -> list[T]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(len(items), max_count)).astype(int)]


def teach_images(settings: Settings, name: str, paths: Sequence[str], progress: Progress) -> tuple[KnownClass, int]:
    """Learn from the images under `paths`, with one recording per directory. Return the class and the image count."""
    files = [Path(file) for file in subsample(find_images(paths), MAX_LESSON_VIEWS)]
    crops = [extract_crop(read_image(file)) for file in progress(files, "Reading")]
    directories = list(dict.fromkeys(file.resolve().parent for file in files))
    recordings = [directories.index(file.resolve().parent) for file in files]
    return Recogniser(settings).teach(name, crops, recordings, progress), len(files)


def read_regions(paths: Sequence[str], mask_paths: Sequence[Path]) -> list[tuple[np.ndarray, Mask]]:
    """Pair images with `mask_paths`: in order, or by stem if both are a single directory."""
    if len(paths) == len(mask_paths) == 1 and Path(paths[0]).is_dir() and mask_paths[0].is_dir():
        pairs = find_pairs(Path(paths[0]), mask_paths[0])
    elif len(files := find_images(paths)) == len(mask_paths):
        pairs = list(zip(map(Path, files), mask_paths, strict=True))
    else:
        raise SalsError(
            f"there are {len(files)} image(s) and {len(mask_paths)} mask(s); "
            "give one --mask for each image, or a directory of images and a directory of masks"
        )
    regions = []
    for image_path, mask_path in subsample(pairs, MAX_LESSON_VIEWS):
        image = read_image(image_path)
        mask = read_mask(mask_path, image_path)
        with add_error_context(mask_path):
            check_region(image, mask)
        reduced_image = limit_size(image, MAX_IMAGE_SIDE)
        reduced_mask = mask.resize(get_shape(reduced_image))
        regions.append((reduced_image, reduced_mask) if reduced_mask else (image, mask))
    return regions


def segment_region(settings: Settings, paths: Sequence[str], prompts: Sequence[Prompt]) -> tuple[np.ndarray, Mask]:
    """Return the only image under `paths`, and the union of the masks that SAM gives for `prompts`."""
    from sals_ros.tracking.factory import build_segmenter
    from sals_ros.tracking.prompting import segment_prompt

    if len(files := find_images(paths)) > 1:
        raise SalsError(f"--point and --box apply to one image, not to {len(files)}")
    image = read_image(Path(files[0]))
    for prompt in prompts:
        prompt.validate(get_shape(image))
    segmenter = build_segmenter(settings)
    pixels = np.zeros(get_shape(image), bool)
    for prompt in prompts:
        if (mask := segment_prompt(segmenter, image, prompt)) is None:
            raise SalsError(f"SAM finds no region at {prompt.box or prompt.points[0]}; try another point or box")
        pixels |= mask.to_array()
    union = Mask.from_array(pixels)
    assert union
    return image, union


def teach_regions(settings: Settings, name: str, regions: Sequence[tuple[np.ndarray, Mask]]) -> KnownClass:
    known = Recogniser(settings).teach_regions(name, regions)
    Segmenter(settings)  # fits and stores the lesson's patch column
    return known


def reject_images(
    settings: Settings, name: str, paths: Sequence[str], mask_paths: Sequence[Path]
) -> tuple[KnownClass, int]:
    """Reject the images under `paths`, or their masked regions. Return the class and the image count."""
    if mask_paths:
        regions = subsample(read_regions(paths, mask_paths), MAX_REJECTION_VIEWS)
        return Recogniser(settings).reject_regions(name, regions), len(regions)
    crops = [extract_crop(read_image(Path(file))) for file in subsample(find_images(paths), MAX_REJECTION_VIEWS)]
    return Recogniser(settings).reject(name, crops), len(crops)


def teach_label_images(
    settings: Settings, images: Path, labels: Path, class_list: Path, ignore_id: int | None, progress: Progress
) -> dict[str, int]:
    """Learn each class from up to `max_views` of its images, as one undo step. Return the image counts by name."""
    names = read_class_names(class_list)
    with add_error_context(class_list):
        ids_by_name = group_class_ids(names, ignore_id)
    pairs = subsample(find_pairs(images, labels), MAX_LESSON_VIEWS)
    examples = read_examples(progress(pairs, "Reading"), len(names), ignore_id, names)
    areas = np.array([np.bincount(item.labels.ravel(), minlength=256) / item.labels.size for item in examples])
    names_by_index: dict[int, list[str]] = {}
    for name, ids in ids_by_name.items():
        class_areas = areas[:, ids].sum(1)
        if not class_areas.any():
            logger.warning("Skipping '%s': no label image has its id", name)
            continue
        candidates = np.flatnonzero(class_areas >= min(MIN_AREA_FRACTION, class_areas.max())).tolist()
        for index in subsample(candidates, settings.max_views):
            names_by_index.setdefault(index, []).append(name)
    if not names_by_index:
        raise SalsError(f"the label images in {labels} hold no class of {class_list}")
    recogniser = Recogniser(settings)
    views_by_name: dict[str, list[View]] = {name: [] for name in ids_by_name}
    for index in progress(sorted(names_by_index), "Embedding"):
        example = read_example(*pairs[index], len(names), ignore_id)
        image = to_rgb(*example.image)
        for name in names_by_index[index]:
            if mask := Mask.from_array(np.isin(example.labels, ids_by_name[name])):
                views_by_name[name].append(recogniser.learner.embed_region(image, mask, index))
    views_by_name = {name: views for name, views in views_by_name.items() if views}
    recogniser.learn_classes(views_by_name)
    Segmenter(settings)  # fits and stores the lessons' patch columns
    return {name: len(views) for name, views in views_by_name.items()}
