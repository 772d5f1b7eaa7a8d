import io
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from scenes import load_photo, sample_views

from sals_ros.core.crop import extract_masked_crop
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg
from sals_ros.io.image_paths import list_images, read_image
from sals_ros.io.mask_files import read_mask
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.archive import pack_archive, unpack_archive

pytestmark = pytest.mark.slow

PHOTO_NAMES = ("chelsea", "coffee", "astronaut", "brick", "grass", "gravel")


def predict_labels(recogniser, names=PHOTO_NAMES):
    return [recogniser.classify(sample_views(name, 1, seed=9)[0]).label for name in names]


def build_recogniser(settings, **changes):
    return Recogniser(settings.model_copy(update=changes))


@pytest.mark.parametrize("taught_name", ["chelsea", "grass"])
@pytest.mark.parametrize("copy_count", [1, 30])
def test_the_first_class_is_learned_from_one_image_or_near_duplicates(recogniser, taught_name, copy_count):
    (view,) = sample_views(taught_name, 1)
    rng = np.random.default_rng(0)
    recogniser.teach(
        "it", [np.clip(view + rng.normal(0, 2, view.shape), 0, 255).astype(np.uint8) for _ in range(copy_count)]
    )
    assert predict_labels(recogniser) == ["it" if name == taught_name else None for name in PHOTO_NAMES]


def test_classes_that_differ_only_in_color_are_distinguished(recogniser):
    tints = {"red mat": (1, 0.35, 0.35), "blue mat": (0.35, 0.35, 1)}
    for name, tint in tints.items():
        recogniser.teach(name, [(view * tint).astype(np.uint8) for view in sample_views("grass", 4)])
    for name, tint in tints.items():
        assert recogniser.classify((sample_views("grass", 1, 9)[0] * tint).astype(np.uint8)).label == name


@pytest.mark.parametrize("column", ["exemplar", "multilayer"])
def test_old_columns_logits_are_bit_identical_after_later_lessons_and_a_restart(settings, column):
    recogniser = build_recogniser(settings, column=column, lateral=True)
    feature = recogniser.learner.backbone.embed(load_photo("rocket"))
    previous_logits = []
    for name in ("chelsea", "coffee", "chelsea", "grass"):
        recogniser.teach(name, sample_views(name, 3, seed=len(previous_logits)))
        logits = recogniser.snapshot.pnn.compute_logits(feature).tolist()
        assert logits[:-1] == previous_logits
        previous_logits = logits
    assert Recogniser(recogniser.settings).snapshot.pnn.compute_logits(feature).tolist() == previous_logits


def test_a_second_lesson_extends_a_class(recogniser):
    known = recogniser.teach("ground", sample_views("grass", 3))
    assert predict_labels(recogniser, ["grass", "brick"]) == ["ground", None]
    assert recogniser.teach("Ground ", sample_views("brick", 3)) == known
    assert predict_labels(recogniser, ["grass", "brick", "coffee"]) == ["ground", "ground", None]


def test_a_correction_applies_until_it_is_undone(recogniser):
    recogniser.teach("dog", sample_views("chelsea", 8))
    recogniser.teach("cat", sample_views("chelsea", 3, seed=1))
    assert {recogniser.classify(view).label for view in sample_views("chelsea", 8)} == {"cat"}
    recogniser.store.undo()
    recogniser.refresh()
    assert predict_labels(recogniser, ["chelsea"]) == ["dog"]


@pytest.mark.parametrize(
    "change",
    [
        {"accelerate": False},
        {"accelerate": False, "crop_size": 168},
        {"accelerate": False, "backbone": "microsoft/resnet-50"},
    ],
)
def test_classes_survive_a_change_of_backbone_or_runtime(recogniser, settings, change):
    names = ["chelsea", "coffee", "brick"]
    for name in names:
        recogniser.teach(name, sample_views(name, 4))
    assert predict_labels(build_recogniser(settings, **change), names) == names
    assert predict_labels(Recogniser(settings), names) == names


def test_exported_classes_are_imported_once(recogniser, settings, tmp_path):
    for name in ("chelsea", "grass", "coffee"):
        recogniser.teach(name, sample_views(name, 3))
    archive = pack_archive(recogniser.store, ["Chelsea", "grass"])
    other = build_recogniser(settings, store=str(tmp_path / "other"))
    assert other.import_lessons(unpack_archive(archive)) == "imported 2 classes: chelsea, grass"
    assert predict_labels(other, ["chelsea", "grass", "coffee"]) == ["chelsea", "grass", None]
    assert other.import_lessons(unpack_archive(archive)) == "nothing new in the archive"
    other.store.undo()
    assert other.store.get_classes() == []


def test_an_imported_column_is_reused_only_if_it_is_compatible(recogniser, settings, tmp_path):
    recogniser.teach("chelsea", sample_views("chelsea", 3))
    (lesson,) = unpack_archive(pack_archive(recogniser.store))
    (column,) = recogniser.snapshot.pnn.columns
    (signature,) = lesson.columns
    for name, columns in (
        ("valid", lesson.columns),
        ("none", {}),
        ("low", {signature: replace(column, low=-1.0)}),
        ("nan", {signature: replace(column, low=np.nan)}),
    ):
        other = build_recogniser(settings, store=str(tmp_path / name))
        other.import_lessons([replace(lesson, columns=columns)])
        assert predict_labels(other, ["chelsea", "grass"]) == ["chelsea", None]
        assert np.array_equal(other.snapshot.pnn.means[0], column.weights["means"][0]) == (name == "valid")


@pytest.mark.parametrize("backbone", ["facebook/dinov2-small", "microsoft/resnet-50"])
def test_the_configured_feature_length_matches_the_embedding(settings, backbone):
    backbone = build_recogniser(settings, accelerate=False, backbone=backbone).learner.backbone
    assert backbone.read_feature_length() == len(backbone.embed(load_photo("rocket")))


def test_an_export_without_columns_is_imported(recogniser):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        files.writestr("manifest.json", '{"format":1,"lessons":[{"name":"chelsea","digest":"a","recordings":[0]}]}')
        files.writestr("0/0.jpg", encode_jpeg(sample_views("chelsea", 1)[0]))
    recogniser.import_lessons(unpack_archive(archive.getvalue()))
    assert predict_labels(recogniser, ["chelsea"]) == ["chelsea"]


@pytest.mark.parametrize("image", [None, np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), "u1")])
def test_an_invalid_image_is_rejected(recogniser, image):
    with pytest.raises(SalsError, match=r"HxWx3 array|each side"):
        recogniser.classify(image)
    with pytest.raises(SalsError, match=r"HxWx3 array|each side"):
        recogniser.teach("x", [image])


def test_a_damaged_archive_imports_nothing(recogniser):
    recogniser.teach("cat", sample_views("chelsea", 2))
    recogniser.teach("cup", sample_views("coffee", 2))
    valid_archive = pack_archive(recogniser.store)
    corrupt_archive = io.BytesIO()
    recogniser.store.undo()
    recogniser.store.undo()
    with zipfile.ZipFile(io.BytesIO(valid_archive)) as source, zipfile.ZipFile(corrupt_archive, "w") as target:
        for name in source.namelist():
            target.writestr(name, b"no image" if name == "1/1.jpg" else source.read(name))
    for archive in (b"", valid_archive[: len(valid_archive) // 2], corrupt_archive.getvalue()):
        with pytest.raises(SalsError):
            recogniser.import_lessons(unpack_archive(archive))
    assert recogniser.store.get_classes() == []


def test_a_multilayer_column_from_one_image_has_the_published_size_and_an_interval(settings):
    recogniser = build_recogniser(settings, column="multilayer")
    recogniser.teach("cat", sample_views("chelsea", 1))
    (column,) = recogniser.snapshot.pnn.columns
    assert sum(weight.size for weight in column.weights.values()) == 217_041
    assert 0 < column.low < column.high
    assert predict_labels(recogniser, ["grass"]) == [None]


def test_classes_taught_from_images_are_distinguished_in_masked_crops(recogniser, data):
    root = data / "eth80"
    results = []
    toys = {name: sorted((root / "images" / name).iterdir()) for name in ("cow", "dog")}
    for name, directories in toys.items():
        files = [
            (recording_id, file)
            for recording_id, directory in enumerate(directories[:4])
            for file in list_images(directory)[::3]
        ]
        recogniser.teach(name, [read_image(file) for _, file in files], [recording_id for recording_id, _ in files])
    for name, directories in toys.items():
        for file in (file for directory in directories[4:] for file in list_images(directory)[::4]):
            mask = read_mask(root / "masks" / file.relative_to(root / "images").with_suffix(".png"))
            view = recogniser.learner.embed_crop(extract_masked_crop(read_image(file), mask))
            results.append((recogniser.snapshot.predict(view.form_features).label, name))
    assert np.mean([label == name for label, name in results]) > 0.6
    assert np.mean([label not in (name, None) for label, name in results]) < 0.05
