"""The export format: a zip of JPEG crops, regions and a manifest, which is independent of the backbone.

It includes each lesson's columns, so that an importer with the same backbone need not retrain them.
"""

import io
import zipfile
import zlib
from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.numpy import load, save

from sals_ros.core.class_names import normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.core.region import Region
from sals_ros.recognition.classifiers.column import Column
from sals_ros.recognition.storage.class_store import ClassStore, Lesson, StoredView

MANIFEST_NAME = "manifest.json"
MAX_ARCHIVE_BYTES = 1_000_000_000  # unpacked; about 3,000 classes
MAX_MEMBER_BYTES = 10_000_000
PARSE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    OverflowError,
    RuntimeError,
    TypeError,
    ValueError,
    SafetensorError,
)


class ViewEntry(BaseModel):
    """The views in one directory of the archive."""

    # One for each crop, which is <directory>/<index>.jpg.
    recordings: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(min_length=1, max_length=1000)
    # The indices of the crops that have a region, which is <index>.frame.jpg and <index>.mask.png.
    regions: set[int] = set()


class ManifestEntry(ViewEntry):
    """A lesson. Its directory is its index in the manifest."""

    name: str
    digest: str = Field(max_length=64)
    signatures: list[str] = []  # one for each column, which is <lesson>/<index>.safetensors
    gait: str = ""
    merged_names: list[str] = []
    rejections: list[ViewEntry] = []  # on the first lesson of their class, in <lesson>/rejections/<index>


class Manifest(BaseModel):
    format: Literal[1, 2, 3]  # 2 adds `gait` and `merged_names`, and 3 adds `rejections`
    lessons: list[ManifestEntry]


def pack_archive(store: ClassStore, names: Sequence[str] = ()) -> bytes:
    """Return an archive of the classes in `names`, or of all classes if it is empty."""
    selected_classes = {store.require_class(name) for name in names}
    lesson_classes = store.get_lessons()
    lesson_ids = [
        lesson_id for lesson_id, known in lesson_classes.items() if known in selected_classes or not selected_classes
    ]
    if not lesson_ids:
        raise SalsError(f"{store.database.path} holds no classes")
    gaits = store.get_gaits()
    merged_names = store.get_merged_names()
    rejection_ids: dict[int, list[int]] = {}  # by class id
    for rejection_id, class_id in store.get_rejections().items():
        rejection_ids.setdefault(class_id, []).append(rejection_id)
    buffer = io.BytesIO()
    entries = []
    with zipfile.ZipFile(buffer, "w") as archive:
        for lesson_index, lesson_id in enumerate(lesson_ids):
            lesson = store.get_lesson(lesson_id)
            class_id = lesson_classes[lesson_id].id
            columns = store.get_columns(lesson_id)
            view_entry = write_views(archive, str(lesson_index), lesson.views)
            for index, column in enumerate(columns.values()):
                tensors = column.weights | {"band": np.array([column.low, column.high])}
                archive.writestr(f"{lesson_index}/{index}.safetensors", save(tensors))
            rejections = [
                write_views(archive, f"{lesson_index}/rejections/{index}", store.get_rejection(rejection_id))
                for index, rejection_id in enumerate(rejection_ids.pop(class_id, []))
            ]
            entries.append(
                ManifestEntry(
                    **view_entry.model_dump(),
                    name=lesson.name,
                    digest=lesson.digest,
                    signatures=[*columns],
                    gait=gaits.get(class_id, ""),
                    merged_names=merged_names.get(class_id, []),
                    rejections=rejections,
                )
            )
            check_unpacked_size(buffer.tell())
        archive.writestr(MANIFEST_NAME, Manifest(format=select_format(entries), lessons=entries).model_dump_json())
    check_unpacked_size(buffer.tell())
    return buffer.getvalue()


def select_format(entries: Sequence[ManifestEntry]) -> Literal[1, 2, 3]:
    """Return the lowest format that holds `entries`. An older reader must refuse prohibitions that it would ignore."""
    if any(entry.rejections for entry in entries):
        return 3
    return 2 if any(entry.gait or entry.merged_names for entry in entries) else 1


def write_views(archive: zipfile.ZipFile, directory: str, views: Sequence[StoredView]) -> ViewEntry:
    for index, view in enumerate(views):
        archive.writestr(f"{directory}/{index}.jpg", view.crop)
        if view.region:
            archive.writestr(f"{directory}/{index}.frame.jpg", view.region.image)
            archive.writestr(f"{directory}/{index}.mask.png", view.region.mask)
    region_indices = {index for index, view in enumerate(views) if view.region}
    return ViewEntry(recordings=[view.recording for view in views], regions=region_indices)


def unpack_archive(data: bytes) -> list[Lesson]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_unpacked_size(sum(member.file_size for member in archive.infolist()))
            for member in archive.infolist():
                if member.file_size > MAX_MEMBER_BYTES:
                    raise SalsError(
                        f"{member.filename} in the archive is larger than the limit of {MAX_MEMBER_BYTES // 10**6} MB"
                    )
            manifest = Manifest.model_validate_json(read_member(archive, MANIFEST_NAME))
            return [read_lesson(archive, lesson_index, entry) for lesson_index, entry in enumerate(manifest.lessons)]
    except PARSE_ERRORS as error:
        cause = " ".join(str(error).split())[:200]
        raise SalsError(
            f"the data is not a complete archive from `sals classes export` of this release: {cause}"
        ) from error


def read_lesson(archive: zipfile.ZipFile, lesson_index: int, entry: ManifestEntry) -> Lesson:
    views = read_views(archive, str(lesson_index), entry)
    rejections = [
        read_views(archive, f"{lesson_index}/rejections/{index}", rejection)
        for index, rejection in enumerate(entry.rejections)
    ]
    columns = {}
    for index, signature in enumerate(entry.signatures):
        weights = load(read_member(archive, f"{lesson_index}/{index}.safetensors"))
        columns[signature] = Column(weights, *map(float, weights.pop("band")))
    gait = entry.gait and normalize_name(entry.gait)
    merged_names = [normalize_name(name) for name in entry.merged_names]
    return Lesson(normalize_name(entry.name), views, entry.digest, gait, columns, merged_names, rejections)


def read_views(archive: zipfile.ZipFile, directory: str, entry: ViewEntry) -> list[StoredView]:
    return [
        read_view(archive, f"{directory}/{index}", recording, index in entry.regions)
        for index, recording in enumerate(entry.recordings)
    ]


def read_view(archive: zipfile.ZipFile, prefix: str, recording: int, has_region: bool) -> StoredView:
    crop = read_member(archive, f"{prefix}.jpg")
    if not has_region:
        return StoredView(recording, crop)
    region = Region(read_member(archive, f"{prefix}.frame.jpg"), read_member(archive, f"{prefix}.mask.png"))
    return StoredView(recording, crop, region)


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Read at most `MAX_MEMBER_BYTES` bytes, whatever size the header declares. Only deflate has bounded output."""
    if archive.getinfo(name).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} uses a compression method other than deflate")
    with archive.open(name) as member:
        return member.read(MAX_MEMBER_BYTES + 1)


def check_unpacked_size(size: int) -> None:
    if size > MAX_ARCHIVE_BYTES:
        raise SalsError(f"an archive may unpack to {MAX_ARCHIVE_BYTES // 10**6} MB at most; export fewer classes")
