from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sals_ros.core.errors import SalsError
from sals_ros.evaluation.continual import list_class_images, split_recordings
from sals_ros.recognition.views import View


@given(st.lists(st.integers(2, 7), min_size=2, max_size=4), st.integers(0, 99), st.sampled_from([None, 1, 5]))
def test_no_recording_is_both_taught_and_tested(recordings, seed, shots):
    classes = {
        str(class_index): [
            [View(None, None, 10 * class_index + recording_index)] * 3 for recording_index in range(count)
        ]
        for class_index, count in enumerate(recordings)
    }
    split = split_recordings(classes, seed, shots)
    assert not {view.recording for views in split.training_views for view in views} & {
        view.recording for view in split.test_views
    }
    assert [split.class_names[class_id] for class_id in split.test_class_ids] == [
        str(view.recording // 10) for view in split.test_views
    ]
    assert all(0 < len(views) <= (shots or 99) for views in split.training_views)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["a/1.png", "b/1.png"], "not laid out as"),
        (["a/x/1.png", "a/y/1.png"], "two classes"),
        (["a/x/1.png", "b/x/1.png"], "'a' has one recording"),
    ],
)
def test_a_directory_in_another_layout_is_refused(tmp_path, files, cause):
    for file in map(Path, files):
        (tmp_path / file.parent).mkdir(parents=True, exist_ok=True)
        (tmp_path / file).touch()
    with pytest.raises(SalsError, match=cause):
        list_class_images(tmp_path)
