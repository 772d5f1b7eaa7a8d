"""Small synthetic labelled scenes for a colour, a 16-bit thermal and a depth camera."""

import shutil

import cv2
import numpy as np
from scenes import save_image

CLASSES = ["void", "wall", "floor", "box"]
IMAGE_SHAPE = (96, 128)


def render_room(seed):
    """Return the image of each sensor and the label image, by directory name."""
    rng = np.random.default_rng(seed)
    labels = np.ones(IMAGE_SHAPE, np.uint8)
    labels[rng.integers(35, 65) :] = 2
    x, y = rng.integers(0, (80, 55))
    labels[y : y + 40, x : x + 48] = 3

    def render_image(class_values, noise_std, dtype):
        values = np.array(class_values)[labels]
        return (values + rng.normal(0, noise_std, values.shape)).astype(dtype)

    images = {
        "colour": render_image([(0, 0, 0), (190, 190, 170), (110, 70, 40), (40, 90, 200)], 6, np.uint8),
        "thermal": render_image([0, 29300, 29100, 29900], 15, np.uint16),  # a range too narrow to survive 8 bits
        "depth": render_image([0, 4000, 2000, 900], 20, np.uint16),
    }
    images["depth"][10:20, 30:50] = 0
    labels[:, :3] = 0
    return images | {"labels": labels}


def write_rooms(directory):
    for split, seeds in (("train", range(12)), ("val", range(100, 104))):
        for seed in seeds:
            for name, image in render_room(seed).items():
                save_image(directory / split / name / f"{seed}.png", image)
    (directory / "classes.txt").write_text("\n".join(CLASSES))
    return directory


def copy_model(rooms_directory, target_directory):
    """Copy the model of the `rooms` fixture, for a test that modifies it."""
    return shutil.copyfile(rooms_directory / "model.safetensors", target_directory / "model.safetensors")


def build_learn_arguments(directory, model, sensor, source=None, epochs=6):
    """Return the arguments of `sals drmn learn`. `source` names the image directory; by default, `sensor` does."""
    inputs = ["--images", directory / "train" / (source or sensor), "--labels", directory / "train/labels"]
    classes = ["--classes", directory / "classes.txt", "--ignore-id", 0]
    schedule = ["--size", 64, "--batch", 4, "--epochs", epochs]
    return ["drmn", "learn", model, "--sensor", sensor, *inputs, *classes, *schedule]


def read_png(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
