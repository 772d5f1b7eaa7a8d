"""Pairing of images with label images by file name."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from sals_ros.core.errors import SalsError
from sals_ros.io.image_paths import list_images

# Words that datasets put before or after a sample's name to state the role of a file.
ROLE_WORDS = (
    r"leftImg8bit|gtFine|gtCoarse|label(Train)?Ids|labels?|masks?|gt|groundtruth|seg|segmentation|semantic|"
    r"annotations?|train_id|L|images?|img|frame|rgb|colou?r|gr[ae]y|depth|thermal|sat"
)
ROLE_AFFIXES = re.compile(rf"^(({ROLE_WORDS})([_. -]|(?=\d)))+|([_. -]({ROLE_WORDS}|png|jpe?g))+$", re.IGNORECASE)
CITYSCAPES_EXTRAS = re.compile(r"_gt(Fine|Coarse)_(color|instanceIds|instanceTrainIds)$")


def index_by_stem(paths: Sequence[Path]) -> dict[str, Path]:
    return index_files(paths, str)


def index_files(paths: Sequence[Path], get_key: Callable[[str], str]) -> dict[str, Path]:
    """Index `paths` by `get_key(stem)`, which must be unique."""
    keys = [get_key(path.stem) for path in paths]
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        files = " and ".join(str(path) for path, key in zip(paths, keys, strict=True) if key == repeated[0])
        raise SalsError(f"{files} have the same stem, '{repeated[0]}'; keep only one of them")
    return dict(zip(keys, paths, strict=True))


def strip_role_words(stem: str) -> str:
    return ROLE_AFFIXES.sub("", stem)


def find_pairs(images: Path, labels: Path) -> list[tuple[Path, Path]]:
    """Pair each image with the label image of the same stem, ignoring role words and a suffix common to all labels."""
    image_files = list_images(images) or list_images(images, recursive=True)
    label_files = list_images(labels) or list_images(labels, recursive=True)
    label_files = [file for file in label_files if not CITYSCAPES_EXTRAS.search(file.stem)]
    if not image_files:
        raise SalsError(f"{images} holds no images")
    images_by_key = index_by_stem(image_files)
    labels_by_key = index_by_stem(label_files)
    if images_by_key.keys().isdisjoint(labels_by_key):
        suffix = get_common_suffix(list(labels_by_key))
        labels_by_key = index_files(label_files, lambda stem: stem.removesuffix(suffix))
    if images_by_key.keys().isdisjoint(labels_by_key):
        images_by_key = index_files(image_files, strip_role_words)
        labels_by_key = index_files(label_files, strip_role_words)
    for files, partners, directory in ((images_by_key, labels_by_key, labels), (labels_by_key, images_by_key, images)):
        if unpaired := [path for key, path in files.items() if key not in partners]:
            more = f", and {len(unpaired) - 1} more have none" if len(unpaired) > 1 else ""
            raise SalsError(f"{unpaired[0]} has no partner of the same stem in {directory}{more}")
    return [(path, labels_by_key[key]) for key, path in images_by_key.items()]


def get_common_suffix(stems: Sequence[str]) -> str:
    """Return the suffix of whole words, without digits, that all `stems` share."""
    first_stem = stems[0] if stems else ""
    suffixes = (match[1] for match in re.finditer(r"(?=([_. -]\D+)$)", first_stem))
    return next((suffix for suffix in suffixes if all(stem.endswith(suffix) for stem in stems)), "")
