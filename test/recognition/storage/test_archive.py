import io
import random
import zipfile
from dataclasses import replace

import pytest
from stores import COLUMN, STORED_DIRECTORY, classify_photos

from sals_ros.core.errors import SalsError
from sals_ros.core.region import Region
from sals_ros.recognition.storage.archive import pack_archive, unpack_archive
from sals_ros.recognition.storage.class_store import ClassStore, Lesson, StoredView


@pytest.fixture
def store(tmp_path):
    return ClassStore(tmp_path / "classes.sqlite3")


@pytest.fixture
def archive_bytes():
    return (STORED_DIRECTORY / "export_format_1.zip").read_bytes()


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        offset = rng.choice([rng.randrange(len(data)), rng.randrange(min(len(data), 300))]) * rng.choice([1, -1])
        data[offset] = rng.choice([0, 255, ord("9"), rng.randrange(256)])
    return bytes(data)


def mutate_archive(data, rng):
    """Mutate the zip container, or one member under a valid CRC."""
    if rng.random() < 0.5:
        return mutate_bytes(data, rng)
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(buffer, "w") as target:
        mutated_name = rng.choice(source.namelist())
        for name in source.namelist():
            target.writestr(name, mutate_bytes(source.read(name), rng) if name == mutated_name else source.read(name))
    return buffer.getvalue()


@pytest.mark.slow
def test_export_format_1_is_imported(recogniser, archive_bytes):
    recogniser.import_lessons(unpack_archive(archive_bytes))
    assert classify_photos(recogniser) == ["cat", "café", None]


@pytest.mark.slow
@pytest.mark.parametrize("is_imported_already", [False, True])
def test_prohibitions_survive_export_and_import(recogniser, store, archive_bytes, is_imported_already):
    lessons = unpack_archive(archive_bytes)
    store.add_lessons("added", [(lesson, COLUMN) for lesson in lessons], "test", 8)
    store.set_gait("cat", "avoid")
    store.rename("café", "cat")
    if is_imported_already:
        recogniser.import_lessons(lessons)
    recogniser.import_lessons(unpack_archive(pack_archive(store)))
    assert recogniser.store.get_gaits()[1] == "avoid"
    assert recogniser.store.get_merged_names()[1] == ["café"]


@pytest.mark.slow
def test_importing_again_keeps_a_rename(recogniser, archive_bytes):
    cat, cup = unpack_archive(archive_bytes)
    recogniser.import_lessons([cat, cup])
    recogniser.store.rename("cat", "tiger")
    assert recogniser.import_lessons([cat, cup]) == "nothing new in the archive"
    assert recogniser.import_lessons([cat, replace(cat, digest="new")]) == "imported 1 class: tiger"


def test_a_mutated_archive_is_parsed_or_refused_in_one_line(archive_bytes):
    rng = random.Random(0)
    errors = []
    for _ in range(500):
        try:
            unpack_archive(mutate_archive(archive_bytes, rng))
        except SalsError as error:
            errors.append(str(error))
    assert errors
    assert not any("\n" in error for error in errors)


def test_format_2_keeps_its_gaits():
    lessons = unpack_archive((STORED_DIRECTORY / "export_format_2.zip").read_bytes())
    assert [(lesson.name, lesson.gait) for lesson in lessons] == [("grass", ""), ("gravel", "avoid"), ("cat", "")]


def test_regions_survive_an_export_and_distinguish_lessons_with_one_crop(store):
    lessons = [
        Lesson(name, [StoredView(0, b"crop"), StoredView(1, b"crop", Region(b"frame", name.encode()))])
        for name in ("sky", "trail")
    ]
    store.add_lessons("learned", [(lesson, COLUMN) for lesson in lessons], "test", 8)
    sky, trail = unpack_archive(pack_archive(store))
    assert [sky.views, trail.views] == [lesson.views for lesson in lessons]
    assert sky.digest != trail.digest


@pytest.mark.slow
def test_a_region_with_a_damaged_mask_is_not_imported(recogniser, archive_bytes):
    lesson = unpack_archive(archive_bytes)[0]
    view = lesson.views[0]._replace(region=Region(lesson.views[0].crop, b"no PNG"))
    with pytest.raises(SalsError, match="not a JPEG, PNG"):
        recogniser.import_lessons([replace(lesson, views=[view])])
    assert not recogniser.store.get_classes()
