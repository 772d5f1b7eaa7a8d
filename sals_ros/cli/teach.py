"""`sals teach` and `sals classify`."""

import json
import math
import sys
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli.options import (
    Device,
    ImagePaths,
    Json,
    Profile,
    SettingOverrides,
    Store,
    build_settings,
    show_progress,
)
from sals_ros.cli.prompts import parse_prompts
from sals_ros.cli.training_options import IgnoreId
from sals_ros.core.errors import SalsError


def teach(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The class.")] = None,
    paths: Annotated[list[str] | None, typer.Argument(metavar="PATH...", help="Images, or directories.")] = None,
    mask: Annotated[
        list[Path] | None,
        typer.Option(metavar="PNG", help="Learn only this region: one mask for each image, or a directory of masks."),
    ] = None,
    point: Annotated[list[str] | None, typer.Option(metavar="X,Y", help="Learn the region at this point.")] = None,
    box: Annotated[list[str] | None, typer.Option(metavar="X0,Y0,X1,Y1", help="Learn the region in this box.")] = None,
    images: Annotated[Path | None, typer.Option(metavar="DIR", help="Images, for --labels.")] = None,
    labels: Annotated[Path | None, typer.Option(metavar="DIR", help="Learn all classes of these label images.")] = None,
    classes: Annotated[Path | None, typer.Option(metavar="FILE", help="The names of the ids in --labels.")] = None,
    ignore_id: IgnoreId = None,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Learn a class from images, from regions of them, or several classes from label images.

    Without --mask, --point or --box, each image must show only that class, and each directory is one recording.
    Teaching a known class again extends it.
    """
    from sals_ros.core.class_names import normalize_name
    from sals_ros.offline import teaching

    settings = build_settings(profile, overrides, device=device, store=store)
    if images or labels or classes or ignore_id is not None:
        if not (images and labels and classes) or name or mask or point or box:
            raise SalsError("label images take --images DIR --labels DIR --classes FILE, and no NAME, PATH or region")
        image_counts = teaching.teach_label_images(settings, images, labels, classes, ignore_id, show_progress)
        for class_name, image_count in image_counts.items():
            print(f"learned '{class_name}' from {format_image_count(image_count)}")
        return
    if name is None or not paths:
        raise SalsError("give a NAME and the PATH of an image, or --images DIR --labels DIR --classes FILE")
    name = normalize_name(name)
    prompts = parse_prompts(point or [], box or [])
    if mask and prompts:
        raise SalsError("a region comes from --mask, or from --point and --box, but not from both")
    if not (mask or prompts):
        known, image_count = teaching.teach_images(settings, name, paths, show_progress)
        print(f"learned '{known.name}' from {format_image_count(image_count)}")
        return
    regions = teaching.read_regions(paths, mask) if mask else [teaching.segment_region(settings, paths, prompts)]
    known = teaching.teach_regions(settings, name, regions)
    fraction = sum(region.area / math.prod(region.shape) for _, region in regions) / len(regions)
    print(f"learned '{known.name}' from {fraction:.1%} of {format_image_count(len(regions))}")


def format_image_count(count: int) -> str:
    return f"{count} image{'s' * (count > 1)}"


def classify(
    paths: ImagePaths,
    as_json: Json = False,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Print the class of each image, or unknown."""
    from sals_ros.io.image_paths import find_images, read_image
    from sals_ros.recognition.recogniser import Recogniser
    from sals_ros.recognition.storage.database import require_store

    files = find_images(paths)
    settings = build_settings(profile, overrides, device=device, store=store)
    if store is not None:
        require_store(settings.store_path)
    recogniser = Recogniser(settings)
    if not recogniser.snapshot.lessons:
        print(f"{recogniser.store.database.path} holds no classes; `sals teach` adds one", file=sys.stderr)
    for file in show_progress(files, "Classifying"):
        prediction = recogniser.classify(read_image(Path(file)))
        if as_json:
            print(json.dumps({"path": file, "label": prediction.label, "score": prediction.score}))
        else:
            print(f"{file}\t{prediction.label or 'unknown'}\t{prediction.score:.3f}")
