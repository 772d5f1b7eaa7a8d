"""The dense labels with the real backbone."""

import shutil

import cv2
import numpy as np
import pytest
from faults import limit_file_size
from scenes import load_photo, make_frame, render_scene
from stores import STORED_DIRECTORY
from surfaces import LEFT, SHAPE, get_half_labels, render_halves, render_surface, teach_half

from benchmarks.segmentation import STREET, STREET_GROUND, STREET_HAZARDS
from benchmarks.segmentation_data import CAMVID
from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.core.settings import load_settings
from sals_ros.evaluation.segmentation import SegmentationMetrics
from sals_ros.pipeline import Pipeline
from sals_ros.recognition.labeling import LabelingService
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.archive import pack_archive, unpack_archive
from sals_ros.recognition.storage.database import inspect_store
from sals_ros.recognition.track_classifier import TrackClassifier
from sals_ros.recognition.unknown_queue import UnknownQueue
from sals_ros.segmentation.few_shot.segmenter import Segmenter
from sals_ros.segmentation.few_shot.unknown_regions import UnknownRegionDetector

pytestmark = pytest.mark.slow
TEST_IMAGE = render_halves("grass", "brick", 150)


@pytest.fixture
def segmenter(settings):
    return Segmenter(settings)


def label_halves(segmenter, image=TEST_IMAGE):
    segmentation = segmenter.segment(image)
    return [segmentation.names.get(class_id, class_id) for class_id in get_half_labels(segmentation.labels)]


def test_every_change_to_the_classes_applies_to_the_next_frame(recogniser, segmenter):
    store = recogniser.store
    assert label_halves(segmenter) == [0, 0]
    teach_half(recogniser, "grass")
    assert label_halves(segmenter) == ["grass", 0]
    teach_half(recogniser, "brick")
    assert label_halves(segmenter) == ["grass", "brick"]
    archive = pack_archive(store)
    store.rename("brick", "grass")
    assert label_halves(segmenter) == ["grass", "grass"]
    store.undo()
    store.forget("grass")
    assert label_halves(segmenter) == [0, "brick"]
    recogniser.import_lessons(unpack_archive(archive))
    assert label_halves(segmenter) == ["grass", "brick"]
    teach_half(recogniser, "lawn", "grass")  # the same pixels: a correction
    assert label_halves(segmenter) == ["lawn", "brick"]


def test_a_rejection_applies_to_the_dense_labels_until_it_is_undone(recogniser, segmenter):
    teach_half(recogniser, "grass")
    known = teach_half(recogniser, "grass", "brick")
    assert label_halves(segmenter) == ["grass", "grass"]
    view = recogniser.learner.embed_region(render_halves("brick", "gravel", 40), Mask.from_array(LEFT))
    recogniser.store.add_rejection(known, recogniser.learner.encode_stored_views([view]))
    assert label_halves(segmenter) == ["grass", 0]
    recogniser.store.undo()
    assert label_halves(segmenter) == ["grass", "grass"]


def test_a_lesson_from_a_strip_labels_the_rest_of_the_surface(recogniser, segmenter):
    is_strip = np.zeros(SHAPE, bool)
    is_strip[150:, 110:210] = True
    recogniser.teach_regions("gravel", [(render_surface("gravel"), Mask.from_array(is_strip))])
    assert segmenter.segment(render_surface("gravel", 190)).labels.mean() > 0.95


def test_undo_restores_the_labels_exactly(recogniser, segmenter):
    teach_half(recogniser, "grass")
    before = segmenter.segment(TEST_IMAGE)
    teach_half(recogniser, "brick")
    segmenter.refresh()
    recogniser.store.undo()
    np.testing.assert_array_equal(segmenter.segment(TEST_IMAGE).labels, before.labels)


@pytest.mark.parametrize("use_mask", [False, True])
def test_a_frame_of_an_untaught_surface_is_unknown(recogniser, segmenter, use_mask):
    image = render_surface("gravel")
    if use_mask:
        recogniser.teach_regions("gravel", [(image, Mask.from_array(np.ones(SHAPE)))])
    else:
        recogniser.teach("gravel", [image])
    assert segmenter.segment(render_surface("gravel", 190)).labels.mean() > 0.99
    for name in ("grass", "brick"):
        assert segmenter.segment(render_surface(name)).labels.mean() < 0.1


def test_a_named_track_teaches_only_its_mask(settings, segmenter):
    pipeline = Pipeline(settings)
    image, _ = render_scene(("chelsea", 320, 240), radius=110)
    (seen_object,) = pipeline.process(make_frame(0, image))
    pipeline.judge.label_track("cat", seen_object.track_id)
    moved_image, (cat, _) = render_scene(("chelsea", 150, 320), ("coffee", 480, 150), radius=100)
    assert Mask.from_array(segmenter.segment(moved_image).labels).iou(cat) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (7, 900), (900, 300), (2160, 3840)])
def test_the_outputs_have_the_size_of_the_input(recogniser, segmenter, shape):
    teach_half(recogniser, "grass")
    for index in range(2):
        segmentation = segmenter.process(make_frame(index, cv2.resize(TEST_IMAGE, shape[::-1])))
        assert segmentation.labels.shape == segmentation.confidence.shape == shape
        assert segmentation.confidence.min() >= 128


def compute_flicker(labels):
    """Return the fraction of pixels whose label changes for exactly one frame."""
    return np.mean((labels[2:] == labels[:-2]) & (labels[1:-1] != labels[2:]))


def test_noise_does_not_flicker_and_a_new_surface_shows_at_once(recogniser, segmenter):
    teach_half(recogniser, "grass")
    teach_half(recogniser, "brick")
    rng = np.random.default_rng(0)
    images = [np.uint8(rng.normal(TEST_IMAGE, 3).clip(0, 255)) for _ in range(12)]
    streamed = np.stack([segmenter.process(make_frame(index, image)).labels for index, image in enumerate(images)])
    independent = np.stack([segmenter.segment(image).labels for image in images])
    assert compute_flicker(streamed) < min(5e-4, compute_flicker(independent) / 4)
    patch = np.s_[70:170, 20:130]
    images[0][patch] = render_surface("gravel", 150)[patch]
    assert np.mean(segmenter.process(make_frame(len(images), images[0])).labels[patch] == 0) > 0.8


def test_an_unrelated_previous_frame_has_no_effect(recogniser, segmenter):
    teach_half(recogniser, "grass")
    segmenter.process(make_frame(0, render_halves("brick", "grass")))
    streamed = segmenter.process(make_frame(1, TEST_IMAGE))
    np.testing.assert_array_equal(streamed.labels, segmenter.segment(TEST_IMAGE).labels)


def test_a_persistent_unknown_region_is_reported_once_and_can_be_named(recogniser, segmenter, settings):
    teach_half(recogniser, "grass")
    detector = UnknownRegionDetector(segmenter)
    brief = [render_halves("grass", "gravel")] * 2
    moving = [render_halves("grass", "brick", offset) for offset in range(0, 50, 10)]
    reports = []
    for index, image in enumerate([*brief, *moving, *[render_halves("brick", "grass")] * 5]):
        frame = make_frame(index, image, rate=2)
        segmenter.process(frame)
        reports += [(image, mask.resize(SHAPE)) for mask in detector.detect_regions(frame.stamp)]
    ((image, mask),) = reports
    assert mask.iou(Mask.from_array(~LEFT)) > 0.75
    assert mask.count_overlap(Mask.from_array(LEFT)) < 0.02 * mask.area
    queue = UnknownQueue(recogniser)
    unknown_id = queue.add_region(image, mask)
    queue.flush()
    restarted_queue = UnknownQueue(Recogniser(settings))
    assert [entry.id for entry in restarted_queue.get_pending()] == [unknown_id]
    queue = UnknownQueue(recogniser)
    LabelingService(recogniser, TrackClassifier(recogniser.learner), queue).label_unknown("brick", unknown_id)
    assert label_halves(segmenter) == ["grass", "brick"]
    assert not queue.get_pending()


@pytest.mark.parametrize("is_writable", [False, True])
def test_a_format_3_store_labels_densely(settings, is_writable):
    shutil.copyfile(STORED_DIRECTORY / "classes_format_3.sqlite3", settings.store_path)
    Segmenter(load_settings(store=f"{settings.store}.other"))  # fills the caches, before writes fail
    with limit_file_size(2**30 if is_writable else 100):
        segmenter = Segmenter(settings)
    image = np.where(LEFT[..., None], load_photo("grass")[50:290, 50:370], load_photo("gravel")[50:290, 50:370])
    labels = segmenter.segment(image).labels
    assert segmenter.names == {1: "grass", 2: "gravel", 3: "cat"}
    assert np.mean(labels == np.where(LEFT, 1, 2)) > 0.75
    assert np.mean(labels == np.where(LEFT, 2, 1)) < 0.03
    assert segmenter.store.database.get_format() == (5 if is_writable else 3)


def test_a_format_1_export_labels_densely(recogniser, segmenter):
    recogniser.import_lessons(unpack_archive((STORED_DIRECTORY / "export_format_1.zip").read_bytes()))
    image, (cat,) = render_scene(("chelsea", 320, 240), radius=150)
    segmentation = segmenter.segment(image)
    cat_id = next(class_id for class_id, name in segmentation.names.items() if name in ("cat", "kat"))
    assert Mask.from_array(segmentation.labels == cat_id).iou(cat) > 0.7
    assert np.mean(segmentation.labels[~cat.to_array()] == 0) > 0.95


def test_a_damaged_patch_column_is_refitted(recogniser, segmenter, settings):
    teach_half(recogniser, "grass")
    expected = segmenter.segment(TEST_IMAGE).labels
    settings.store_path.write_bytes(settings.store_path.read_bytes().replace(b"patch_areas", b"patch_AREAS"))
    with pytest.raises(SalsError, match=r"patch_columns.*repair"):
        inspect_store(settings.store_path)
    np.testing.assert_array_equal(Segmenter(settings).segment(TEST_IMAGE).labels, expected)
    assert inspect_store(settings.store_path) == 1


def test_invalid_regions_are_rejected(recogniser):
    for mask, expected_error in ((None, "empty array"), (Mask.from_array(np.ones((5, 6))), "6x5.*320x240")):
        with pytest.raises(SalsError, match=expected_error):
            recogniser.teach_regions("grass", [(TEST_IMAGE, mask)])
    assert not recogniser.store.get_classes()


def test_untaught_cars_and_people_are_not_ground(data, recogniser, segmenter):
    for name in STREET:
        recogniser.teach_regions(name, CAMVID.select_regions(name, 0)[:4])
    segmenter.refresh()
    metrics = SegmentationMetrics(CAMVID.ids_by_name, segmenter.names, STREET_GROUND, STREET_HAZARDS)
    for image, labels in CAMVID.load_test_images()[::4]:
        metrics.add_image(labels, segmenter.segment(image).labels)
    summary = metrics.compute_summary()
    assert summary["hazard_called_ground"] <= 0.05
    assert summary["ground_kept"] >= 0.85
