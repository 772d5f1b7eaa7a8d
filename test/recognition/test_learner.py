"""The description of a region, and the recognition of a surface on a track."""

import cv2
import numpy as np
import pytest
from recognition_stack import RecognitionStack
from scenes import load_photo, render_scene

from benchmarks.recognition_data import YCOR_CLASSES, read_labeled_images
from sals_ros.core.crop import extract_masked_crop, find_inner_square
from sals_ros.core.mask import Mask
from sals_ros.recognition.crop_codec import decode_crop, encode_crop

pytestmark = pytest.mark.slow


def list_regions(stills, class_name):
    masks = [Mask.from_array(np.isin(labels, YCOR_CLASSES[class_name])) for _, labels in stills]
    return [(image, mask) for (image, _), mask in zip(stills, masks, strict=True) if mask]


def list_track_crops(regions):
    """Return the crops as the classifier node receives them."""
    return [decode_crop(encode_crop(extract_masked_crop(image, mask), 95)) for image, mask in regions]


@pytest.fixture(scope="module")
def drive(data):
    return read_labeled_images(data / "ycor/drive")


def test_pixels_far_from_the_mask_do_not_change_a_prediction(recogniser):
    image, (cat_mask,) = render_scene(("chelsea", 320, 240), radius=55)
    ring = cv2.circle(np.zeros(cat_mask.shape, np.uint8), (320, 240), 160, 1, 30)
    recogniser.teach_regions("cat", [(image, cat_mask)])
    features = [
        recogniser.learner.embed_region(scene, Mask.from_array(ring)).feature for scene in (image, render_scene()[0])
    ]
    assert np.corrcoef(features[0][:-5], features[1][:-5])[0, 1] > 0.99
    assert recogniser.snapshot.predict(features[0]).label is None


def test_a_texture_is_recognized_on_a_narrow_track(recogniser):
    gravel = load_photo("gravel")
    recogniser.teach("gravel", [gravel[offset : offset + 100, 50:150] for offset in range(0, 400, 100)])
    pixels = cv2.fillConvexPoly(np.zeros(gravel.shape[:2], np.uint8), np.array([[330, 511], [400, 150], [470, 511]]), 1)
    image = np.where(pixels[..., None], gravel, load_photo("brick"))
    view = recogniser.learner.embed_crop(extract_masked_crop(image, Mask.from_array(pixels)))
    assert recogniser.snapshot.predict(view.form_features).label == "gravel"


@pytest.mark.parametrize("method", ["patches", "mask", "track", "unknown", "other_drives"])
def test_a_taught_trail_is_named_on_a_track_and_sky_and_trees_are_not(settings, data, drive, method):
    stack = RecognitionStack(settings)
    trails = list_regions(drive, "trail")
    if method == "patches":
        stack.recogniser.teach("trail", [image[find_inner_square(mask).slices] for image, mask in trails[::5]])
    elif method == "mask":
        stack.recogniser.teach_regions("trail", trails[:1])
    elif method == "other_drives":
        stack.recogniser.teach_regions("trail", list_regions(read_labeled_images(data / "ycor/train"), "trail")[::3])
    else:
        stack.run_track(1, list_track_crops(trails[:1]))
        if method == "track":
            stack.labeling.label_track("trail", 1)
        else:
            stack.labeling.label_unknown("trail", stack.last_result.unknown_id)
    assert stack.run_track(2, list_track_crops(trails[1::4])).count("trail") >= 11
    for track_id, class_name in enumerate(("sky", "trees"), 3):
        assert set(stack.run_track(track_id, list_track_crops(list_regions(drive[::12], class_name)))) == {None}
