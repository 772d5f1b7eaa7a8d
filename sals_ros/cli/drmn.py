"""Using a DRMN: info and eval. The other commands have files of their own."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sals_ros.cli.compare import compare
from sals_ros.cli.learn import ModelPath, SensorName, learn
from sals_ros.cli.options import Device, Json, Profile, SettingOverrides, select_backend, show_progress
from sals_ros.cli.predict import fuse, predict, print_scores
from sals_ros.cli.training_options import IgnoreId

if TYPE_CHECKING:
    from sals_ros.segmentation.drmn.model_file import DrmnModel

app = typer.Typer(help="Label every pixel, with one network that takes on new sensors and forgets nothing.")
app.command()(learn)
app.command()(compare)
app.command()(predict)
app.command()(fuse)


def open_model(path: Path) -> "DrmnModel":
    from sals_ros.segmentation.drmn.model_file import DrmnModel

    return DrmnModel.open(path)


@app.command()
def info(model: ModelPath, as_json: Json = False) -> None:
    """Show each sensor, its share of the weights, and what is left."""
    from sals_ros.visualization.tables import format_markdown_table

    drmn_model = open_model(model)
    contents = drmn_model.contents
    (free, *shares) = drmn_model.compute_owner_fractions()
    free_share_count = contents.shares - len(contents.sensors)
    sensor_shares = list(zip(contents.sensors, shares, strict=True))
    if as_json:
        sensors = [sensor.model_dump() | {"share": share} for sensor, share in sensor_shares]
        print(json.dumps({"encoder": contents.encoder, "sensors": sensors, "free": free, "room": free_share_count}))
        return
    rows = [
        (
            sensor.name,
            f"{sensor.kind}, {sensor.coding}",
            f"{sensor.width}x{sensor.height}",
            len(sensor.classes),
            sensor.miou or "",
            "off" if sensor.unknown_threshold is None else f"{sensor.unknown_threshold:.2f}",
            f"{share:.1%}",
        )
        for sensor, share in sensor_shares
    ]
    print(
        format_markdown_table(
            ("Sensor", "Images", "Size", "Classes", "Validation mIoU", "Unknown below", "Share"), rows
        )
    )
    print(f"{contents.encoder}: {free:.1%} of the mapped weights are free, room for {free_share_count} more")


@app.command("eval")
def evaluate(
    model: ModelPath,
    sensor: SensorName,
    images: Annotated[Path, typer.Option(help="Directory of the sensor's images.")],
    labels: Annotated[Path, typer.Option(help="Directory of label images with the same stems.")],
    ignore_id: IgnoreId = None,
    as_json: Json = False,
    profile: Profile = "default",
    device: Device = None,
    overrides: SettingOverrides = None,
) -> None:
    """Score a sensor against label images, at their own size. Unknown is an error; holes in depth are not scored."""
    from sals_ros.io.label_pairs import find_pairs
    from sals_ros.io.labeled_images import read_examples
    from sals_ros.segmentation.drmn.segmenter import SensorSegmenter

    drmn_model = open_model(model)
    pairs = find_pairs(images, labels)
    segmenter = SensorSegmenter(drmn_model, sensor, select_backend(device, profile, overrides))
    names = segmenter.sensor.classes
    ignored_id = segmenter.sensor.ignore_id if ignore_id is None else ignore_id
    metrics = segmenter.evaluate_examples(read_examples(show_progress(pairs, "Scoring"), len(names), ignored_id))
    print_scores(metrics, names, len(pairs), as_json)
