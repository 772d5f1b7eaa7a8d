"""`sals drmn learn`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from sals_ros.cli import training_options as option
from sals_ros.cli.options import Device, Profile, SettingOverrides, Store, build_settings, select_backend, show_progress
from sals_ros.core.errors import SalsError
from sals_ros.segmentation.drmn.training import schedule

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="The model file.")]
SensorName = Annotated[str, typer.Option("--sensor", metavar="NAME", help="The sensor's name, such as thermal.")]


def learn(
    model_path: ModelPath,
    sensor_name: SensorName,
    image_directory: Annotated[Path | None, typer.Option("--images", help="Directory of the sensor's images.")] = None,
    label_directory: Annotated[
        Path | None, typer.Option("--labels", help="Directory of label images with the same stems.")
    ] = None,
    classes_path: Annotated[
        Path | None, typer.Option("--classes", help="File of class names, one per line, from id 0.")
    ] = None,
    ignore_id: option.IgnoreId = None,
    bag: Annotated[Path | None, typer.Option(help="Train on this bag instead, without label images.")] = None,
    topic: Annotated[str | None, typer.Option(help="The new sensor's image topic in the bag.")] = None,
    teacher_topic: Annotated[str | None, typer.Option(help="The image topic that the teacher labels.")] = None,
    teacher_sensor: Annotated[
        str | None, typer.Option(help="The model's sensor to use as the teacher; by default, the taught classes.")
    ] = None,
    homography: Annotated[
        str | None, typer.Option(metavar="FILE|aligned", help="3x3 matrix from the teacher's pixels to the sensor's.")
    ] = None,
    depth_topic: Annotated[
        str | None, typer.Option(help="Reproject the labels with this depth, aligned with either of the two topics.")
    ] = None,
    extrinsics: Annotated[
        Path | None, typer.Option(help="File of the teacher's pose in the sensor's optical frame; by default, TF.")
    ] = None,
    max_pair_count: Annotated[
        int, typer.Option("--frames", min=1, help="Maximum number of frame pairs, sampled evenly from the bag.")
    ] = 400,
    kind: Annotated[
        Literal["colour", "grey", "thermal", "depth"] | None,
        typer.Option(help="By default, inferred from the name and the images."),
    ] = None,
    has_unknown: Annotated[
        bool, typer.Option("--unknown/--no-unknown", help="Answer unknown below a calibrated confidence.")
    ] = True,
    encoder: Annotated[str | None, typer.Option(help=f"{option.ENCODER_NAMES}; the first is the default.")] = None,
    encoder_weights: option.EncoderWeights = "",
    shares: option.Shares = None,
    blocks: option.Blocks = None,
    input_size: option.InputSize = schedule.DEFAULT_INPUT_SIZE,
    epochs: option.Epochs = None,
    batch_size: option.BatchSize = None,
    learning_rate: option.LearningRate = None,
    seed: option.Seed = 0,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Add a sensor to the model file, creating the file if necessary. Other sensors' predictions do not change.

    Give --images and --labels, or --bag, --topic and --teacher-topic. If interrupted, run the same command again.
    """
    from sals_ros.core.class_mask import UNLABELED
    from sals_ros.io.class_lists import read_class_names
    from sals_ros.io.label_pairs import find_pairs
    from sals_ros.io.labeled_images import read_examples
    from sals_ros.segmentation.drmn.sensor import AmbiguousKindError
    from sals_ros.segmentation.drmn.training.dataset import SensorDataset
    from sals_ros.segmentation.drmn.training.sensor_addition import (
        build_default_class_names,
        is_main_process,
        open_sensor_addition,
    )

    uses_bag = any((bag, topic, teacher_topic, teacher_sensor, homography, depth_topic, extrinsics))
    uses_files = any((image_directory, label_directory, classes_path))
    required_options = (bag, topic, teacher_topic) if uses_bag else (image_directory, label_directory)
    if uses_bag == uses_files or not all(required_options):
        raise SalsError("give either --images and --labels (with --classes), or --bag, --topic and --teacher-topic")
    if homography and depth_topic:
        raise SalsError("--homography and --depth-topic are two ways to align the cameras; give one of them")
    if extrinsics and not depth_topic:
        raise SalsError("--extrinsics needs --depth-topic, since reprojection depends on each pixel's depth")
    backend = select_backend(device, profile, overrides)
    with open_sensor_addition(model_path, sensor_name, encoder, shares, encoder_weights, blocks) as addition:
        if image_directory and label_directory:
            class_names, inherited_ignore_id = addition.get_inherited_classes()
            if classes_path:
                class_names = read_class_names(classes_path)
            elif ignore_id is None:
                ignore_id = inherited_ignore_id
            class_count = len(class_names) if class_names else UNLABELED
            pairs = show_progress(find_pairs(image_directory, label_directory), "Checking")
            examples = read_examples(pairs, class_count, ignore_id, class_names or ())
        elif bag and topic and teacher_topic:
            from sals_ros.replay.depth_alignment import DepthAlignment
            from sals_ros.segmentation.drmn.training.bag_examples import PairedBag
            from sals_ros.segmentation.drmn.training.teachers import ClassTeacher, SensorTeacher

            settings = build_settings(profile, overrides, device=device, store=store)
            alignment = (
                partial(DepthAlignment, depth_topic=depth_topic, extrinsics_path=extrinsics, settings=settings)
                if depth_topic
                else homography
            )
            paired_bag = PairedBag(bag, topic, teacher_topic, alignment, max_pair_count)
            teacher = (
                SensorTeacher(addition.model, teacher_sensor, settings) if teacher_sensor else ClassTeacher(settings)
            )
            class_names = teacher.classes
            examples = paired_bag.generate_examples(teacher, show_progress)
        try:
            dataset = SensorDataset.from_examples(examples, sensor_name, kind, input_size)
        except AmbiguousKindError as error:
            raise SalsError(f"{error}, or pass --kind") from error

        from sals_ros.segmentation.drmn.training.sensor_training import learn_sensor

        class_names = class_names or build_default_class_names(dataset.class_count)
        training_schedule = schedule.build_schedule(
            addition.contents.has_trunk, len(dataset), epochs, batch_size, learning_rate, seed=seed
        )
        sensor = learn_sensor(
            addition, dataset, class_names, ignore_id, training_schedule, backend, show_progress, has_unknown
        )
    if is_main_process():
        validation_summary = f"; validation mIoU {sensor.miou:.1f}%" if sensor.miou else ""
        print(f"added '{sensor.name}' to {model_path}{validation_summary}")
