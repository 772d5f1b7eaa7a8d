"""Time and peak memory of each command, on typical and on large input: python -m benchmarks.commands [WORD...]

With words, only the rows that contain one of them are run.
"""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.inputs import (
    UHD,
    VGA,
    Size,
    compute_object_boxes,
    fill_store,
    list_texture_images,
    render_object_grid,
    write_drmn_model,
)
from benchmarks.report import print_table
from sals_ros.core.frame import encode_jpeg, resize_image
from sals_ros.core.settings import load_settings
from sals_ros.demo.scene import COLOR_TOPIC, SURFACES, render_frame, write_walk
from sals_ros.evaluation.benchmark.timing import measure_seconds
from sals_ros.io.labels import write_labels
from sals_ros.recognition.recogniser import Recogniser


class Case(NamedTuple):
    command: str
    description: str
    arguments: list[str]  # appended to `command`: for the typical input, then for the large one if there is any


def format_box_options(size: Size, object_count: int) -> str:
    return " ".join("--box {},{},{},{}".format(*box) for box in compute_object_boxes(size)[:object_count])


FRAME_COUNT = 20
CLASS_COUNTS = "10 and 1,000 classes"
STORE_OPTIONS = ["--store 10", "--store 1000"]
LABELED_OPTIONS = ["--images ground_vga --labels labels_vga", "--images ground_uhd --labels labels_uhd"]
CASES = (
    Case("--help", "", [""]),
    Case("doctor", CLASS_COUNTS, STORE_OPTIONS),
    Case("models fetch", "all prepared", [""]),
    Case("teach new", "10 and 100 images", ["images10 --store 10", "images100 --store 10"]),
    Case("teach new images10", CLASS_COUNTS, STORE_OPTIONS),
    Case(
        "teach new --store regions",
        "a region from --point, 640x480 and 4K",
        ["ground_vga/0.jpg --point 320,240", "ground_uhd/0.jpg --point 1920,1080"],
    ),
    Case("teach --store dense --classes names", "20 label images, 640x480 and 4K", LABELED_OPTIONS),
    Case("segment --store dense --out dense_out", "640x480 and 4K", ["ground_vga", "ground_uhd"]),
    Case("eval segmentation --store dense --classes names", "640x480 and 4K", LABELED_OPTIONS),
    Case("classify", "10 and 100 images", ["images10 --store 10", "images100 --store 10"]),
    Case("classify images10", CLASS_COUNTS, STORE_OPTIONS),
    Case("classes list", CLASS_COUNTS, STORE_OPTIONS),
    Case("classes rename 'filler 1' one", CLASS_COUNTS, STORE_OPTIONS),
    Case("classes forget 'filler 2'", CLASS_COUNTS, STORE_OPTIONS),
    Case("classes undo", CLASS_COUNTS, STORE_OPTIONS),
    Case("classes export", CLASS_COUNTS, ["10.zip --store 10", "1000.zip --store 1000"]),
    Case("classes import", CLASS_COUNTS, ["10.zip --store new10", "1000.zip --store new1000"]),
    Case(
        "run --store 10 --out run",
        "one object, 640x480 and 4K",
        [f"vga {format_box_options(VGA, 1)}", f"uhd {format_box_options(UHD, 1)}"],
    ),
    Case("run --store 10 --out run", "gazed-at ground, 640x480 and 4K", ["ground_vga", "ground_uhd"]),
    Case("run --store 10 --out run vga", "2 and 20 objects", [format_box_options(VGA, 2), format_box_options(VGA, 20)]),
    Case("run --store 10 --out run vga --auto", "20 objects in view", ["--set min_area=2000"]),
    Case(f"run --store 10 --out run --topic {COLOR_TOPIC}", "a bag of 20 frames", ["bag1 --no-terrain"]),
    Case(
        "run --store dense --out run --set camera_height=0.9 --set camera_pitch=55",
        "with terrain, 20 and 200 frames",
        [f"bag1 --topic {COLOR_TOPIC}", f"bag10 --topic {COLOR_TOPIC}"],
    ),
    Case(
        f"eval bag --no-terrain --store 10 --topic {COLOR_TOPIC}",
        "20 and 200 frames",
        ["bag1 --truth 1.csv", "bag10 --truth 10.csv"],
    ),
    Case(
        f"annotate --store 10 --topic {COLOR_TOPIC}",
        "20 and 200 frames",
        ["bag1 --names 1.csv --out a", "bag10 --names 10.csv --out b"],
    ),
    Case("eval tracking", "one object, 640x480 and 4K", ["clip_vga", "clip_uhd"]),
    Case("eval continual", "12 and 120 images", ["classes3", "classes30"]),
    Case("eval ablations --set accelerate=true", "120 images", ["classes30"]),
    Case("drmn info", "one and four sensors", ["one", "four"]),
    Case("drmn predict four --sensor a --out ids", "cold and warm model cache", ["vga/0.jpg", "vga/0.jpg"]),
    Case("drmn predict four --sensor a --out ids", "640x480 and 4K", ["ground_vga", "ground_uhd"]),
    Case("drmn eval four --sensor a", "640x480 and 4K", LABELED_OPTIONS),
    Case(
        "drmn learn four --epochs 1",
        "640x480 and 4K",
        ["--sensor e --images ground_vga --labels labels_vga", "--sensor f --images ground_uhd --labels labels_uhd"],
    ),
    Case(
        "drmn compare --sensor images --size 112 --epochs 1 --seeds 1",
        "ten methods, 640x480 and 4K",
        ["splits_vga", "splits_uhd"],
    ),
)


def create_symlink(path: str, target: Path) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to(target.resolve())


def write_recognition_inputs() -> None:
    textures = list_texture_images()
    for image_count in (10, 100):
        for index, path in enumerate(textures[-image_count:]):
            create_symlink(f"images{image_count}/{index}{path.suffix}", path)
    for images_per_recording in (3, 30):  # two classes of two recordings each
        image_count = 4 * images_per_recording
        for index, path in enumerate(textures[:: len(textures) // image_count][:image_count]):
            class_index = index // (2 * images_per_recording)
            create_symlink(f"classes{images_per_recording}/{class_index}/{index % 2}/{index}{path.suffix}", path)
    for class_count in (10, 1000):
        fill_store(Recogniser(load_settings(store=str(class_count))), class_count)


def write_object_clip(name: str, size: Size) -> None:
    image_directory = Path(name)
    image_directory.mkdir()
    create_symlink(f"clip_{name}/images", image_directory)
    mask_directory = Path(f"clip_{name}/masks")
    mask_directory.mkdir()
    x0, y0, x1, y1 = compute_object_boxes(size)[0]
    labels = cv2.rectangle(np.zeros(size[::-1], np.uint8), (x0, y0), (x1, y1), 1, -1)
    for index, image in enumerate(render_object_grid(size, FRAME_COUNT)):
        (image_directory / f"{index}.jpg").write_bytes(encode_jpeg(image))
        write_labels(mask_directory / f"{index}.png", labels)


def write_ground_clip(name: str, size: Size) -> None:
    image_directory = Path(f"ground_{name}")
    image_directory.mkdir()
    label_directory = Path(f"labels_{name}")
    label_directory.mkdir()
    for index in range(FRAME_COUNT):
        frame = render_frame(index)
        (image_directory / f"{index}.jpg").write_bytes(encode_jpeg(resize_image(frame.image, *size)))
        write_labels(label_directory / f"{index}.png", resize_image(frame.truth, *size))
    for split in ("train", "val"):
        create_symlink(f"splits_{name}/{split}/images", image_directory)
        create_symlink(f"splits_{name}/{split}/labels", label_directory)


def write_inputs() -> None:
    """Write the files that `CASES` refer to, in the working directory."""
    write_recognition_inputs()
    for name, size in (("vga", VGA), ("uhd", UHD)):
        write_object_clip(name, size)
        write_ground_clip(name, size)
    for scale in (1, 10):
        list(write_walk(Path(f"bag{scale}"), Path(f"{scale}.csv"), scale * FRAME_COUNT))
    Path("names").write_text("\n".join(SURFACES))
    write_drmn_model(Path("one"), ["a"])
    write_drmn_model(Path("four"), list("abcd"))


def measure_command(command: str) -> str:
    """Return the duration and peak memory of the whole process."""
    # GNU time measures the peak, because a direct child would inherit this process's maximum RSS.
    arguments = ["/usr/bin/time", "-f%M", "-opeak", sys.executable, "-m", "sals_ros.cli.main", *shlex.split(command)]
    environment = dict(os.environ)
    if command.startswith(("drmn predict", "drmn eval")):
        environment["XDG_CACHE_HOME"] = str(Path.cwd())  # so that the model cache starts empty in every run
    seconds = measure_seconds(lambda: subprocess.run(arguments, env=environment, stdout=subprocess.DEVNULL, check=True))
    peak_megabytes = int(Path("peak").read_text()) / 1024
    return f"{seconds:.1f} s, {peak_megabytes:.0f} MB"


def main(filter_words: list[str]) -> None:
    write_inputs()
    rows = []
    for case in CASES:
        if filter_words and not any(word in f"{case.command} {case.description}" for word in filter_words):
            continue
        results = [measure_command(f"{case.command} {arguments}") for arguments in case.arguments]
        padding = [""] * (2 - len(results))
        name = case.command.partition(" --")[0]
        rows.append((f"`{name}`", case.description, *results, *padding))
        print(*rows[-1], file=sys.stderr)
    print_table(("Command", "Input", "Usual", "Large"), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory, contextlib.chdir(temporary_directory):
        main(sys.argv[1:])
