"""A short recording in which a cat, a cup and the cat again are under the gaze point."""

from scenes import render_scene, write_bag

SUBJECTS = ["chelsea"] * 7 + ["coffee"] * 7 + ["chelsea"] * 7
# These names are a formula, markup and a path unless they are escaped.
CLASS_NAMES = {"chelsea": "=cat()", "coffee": "<b>$cup_$/../x"}
SCENES = [
    render_scene((name, 158 + index % 5, 120), shape=(240, 320), radius=65) for index, name in enumerate(SUBJECTS)
]


def write_recording(path):
    return write_bag(path, {"/camera": [(5 + index / 10, "camera", image) for index, (image, _) in enumerate(SCENES)]})
