"""Suggested names and text search with the real model, through the library and the commands."""

import json

import cv2
import numpy as np
import pytest
from scenes import load_photo, render_scene, save_image

from sals_ros import Finder, SalsError, load_settings
from sals_ros.core.frame import encode_jpeg, limit_size
from sals_ros.core.mask import Mask
from sals_ros.open_vocabulary.suggestions import SuggestionQueue
from sals_ros.runtime.weights import get_model_directory

SCENE, (CAT_MASK, _) = render_scene(("chelsea", 150, 240), ("coffee", 480, 240), radius=110)
CAT_JPEG, CUP_JPEG = (encode_jpeg(limit_size(load_photo(name), 128)) for name in ("chelsea", "coffee"))


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    path = tmp_path_factory.mktemp("vocabulary") / "names.txt"
    path.write_text("ladder\ncat\ndog\ncup\n")
    return Finder(load_settings(vocabulary=str(path)))


@pytest.mark.parametrize("text", ["", " \n", "?!", "mug\0", "\udc80", "x" * 101])
def test_invalid_text_is_rejected_before_a_model_loads(text):
    with pytest.raises(SalsError, match=r"^text "):
        Finder(load_settings(siglip_model="nobody/nothing")).find(SCENE, text)


def test_missing_model_is_not_downloaded(sals, tmp_path):
    image_path = save_image(tmp_path / "scene.png", SCENE)
    message = sals("run", image_path, "--out", "out", "--text", "cat", "--set", "siglip_model=nobody/nothing", status=1)
    assert "is not on this machine; check the name, and run `sals models fetch --words`" in message
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_other_architecture_is_rejected():
    with pytest.raises(SalsError, match="is not a fixed-resolution SigLIP 2"):
        Finder(load_settings(siglip_model=str(get_model_directory(load_settings().backbone)))).suggest_names(SCENE)


@pytest.mark.slow
def test_queue_suggests_from_the_vocabulary_and_the_classes(finder):
    queue = SuggestionQueue(finder)
    assert queue.embed_next_thumbnail({1: CAT_JPEG, 2: CUP_JPEG})
    assert not queue.embed_next_thumbnail({1: CAT_JPEG, 2: CUP_JPEG})
    suggestions = queue.list_suggestions(["Cat", "espresso"])
    assert suggestions[1][0] == "Cat"
    assert len(set(suggestions[1]) - {"cat"}) == 3
    assert set(suggestions[2][:2]) == {"espresso", "cup"}
    assert not queue.embed_next_thumbnail({2: CAT_JPEG})
    assert {key: names[0] for key, names in queue.list_suggestions([]).items()} == {2: "cat"}


@pytest.mark.slow
def test_search_returns_masks_at_the_frame_size_or_nothing(finder):
    image = cv2.resize(SCENE, (1280, 960))
    (match,) = finder.find(image, "A cat")
    assert match.mask.iou(CAT_MASK.resize((960, 1280))) > 0.8
    assert finder.find(image, "giraffe") == []


@pytest.mark.slow
def test_run_tracks_only_the_described_object(sals, tmp_path):
    for index in range(2):
        save_image(tmp_path / f"clip/{index}.png", np.roll(SCENE, 4 * index, 1))
    sals("run", "clip", "--out", "out", "--text", "cat")
    last_result = json.loads((tmp_path / "out/results.jsonl").read_text().splitlines()[-1])
    assert len(last_result["objects"]) == 1
    assert Mask.from_array(cv2.imread(str(tmp_path / "out/masks/000001.png"), 0)).iou(CAT_MASK) > 0.8
