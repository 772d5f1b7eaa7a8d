"""`sals drmn compare`."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli import training_options as option
from sals_ros.cli.options import Device, OutputPath, select_backend, show_progress
from sals_ros.core.assignments import parse_assignments
from sals_ros.core.errors import SalsError
from sals_ros.segmentation.drmn.training import schedule

METHODS = ("single", "default", "finetune", "drmn", "joint", "ewc", "ilt", "rmn", "ormn", "prmn")


def compare(
    directory: Annotated[
        Path, typer.Argument(help="Holds train/ and val/, each with labels/ and a directory per sensor.")
    ],
    sensors: Annotated[
        list[str],
        typer.Option("--sensor", metavar="NAME[=DIRECTORY]", help="In order; grey=rgb makes grey from colour."),
    ],
    out: OutputPath = Path("out/compare"),
    methods: Annotated[str, typer.Option(help="Comma-separated methods to run.")] = ",".join(METHODS),
    ignore_id: option.IgnoreId = None,
    encoder: Annotated[str, typer.Option(help=f"{option.ENCODER_NAMES}.")] = "resnet18",
    encoder_weights: option.EncoderWeights = "",
    shares: option.Shares = None,
    blocks: option.Blocks = None,
    size: option.InputSize = schedule.DEFAULT_INPUT_SIZE,
    epochs: option.Epochs = None,
    batch: option.BatchSize = None,
    rate: option.LearningRate = None,
    optimiser: Annotated[schedule.OptimizerName, typer.Option(help="The paper's is sgd.")] = "adamw",
    seed: option.Seed = 0,
    seed_count: Annotated[int, typer.Option("--seeds", min=1, max=100, help="Number of seeds, from --seed on.")] = 3,
    device: Device = None,
) -> None:
    """Learn the sensors one after another by each of the paper's methods and ours, and write its tables."""
    from sals_ros.core.class_mask import UNLABELED
    from sals_ros.io.label_pairs import find_pairs
    from sals_ros.io.labeled_images import read_examples
    from sals_ros.segmentation.drmn.sensor import check_sensor_name
    from sals_ros.segmentation.drmn.training.dataset import SensorDataset
    from sals_ros.segmentation.drmn.training.sensor_addition import build_contents, build_default_class_names

    selected_methods = list(dict.fromkeys(methods.lower().replace(",", " ").split()))
    if not selected_methods or set(selected_methods) - set(METHODS):
        raise SalsError(f"--methods takes some of {', '.join(METHODS)}, not '{methods}'")
    sources = parse_assignments("--sensor", [text if "=" in text else f"{text}={text}" for text in sensors])
    contents = build_contents(encoder, shares, blocks)
    backend = select_backend(device)

    def read_dataset(split: str, name: str) -> SensorDataset:
        pairs = show_progress(
            find_pairs(directory / split / sources[name], directory / split / "labels"), f"Reading {name}"
        )
        return SensorDataset.from_examples(
            read_examples(pairs, UNLABELED, ignore_id), check_sensor_name(name), None, size
        )

    datasets = {name: (read_dataset("train", name), read_dataset("val", name)) for name in sources}
    if "joint" in selected_methods and len({dataset.labels.shape[1:] for dataset, _ in datasets.values()}) > 1:
        raise SalsError("joint training needs every sensor's images in one shape; leave it out of --methods")
    classes = build_default_class_names(max(dataset.class_count for pair in datasets.values() for dataset in pair))

    import torch

    from sals_ros.evaluation.comparison import Comparison, summarize_seeds
    from sals_ros.evaluation.comparison_report import format_comparison_tables, plot_comparison
    from sals_ros.io.outputs.directory import open_output_directory
    from sals_ros.io.outputs.unrecorded import find_report_files
    from sals_ros.segmentation.drmn.training.base_network import BaseNetwork
    from sals_ros.segmentation.drmn.training.batches import Task

    sensors_by_name = {name: pair[0].build_sensor(name, classes, ignore_id) for name, pair in datasets.items()}
    image_count = max(len(pair[0]) for pair in datasets.values())
    first_schedule = schedule.build_schedule(contents.has_trunk, image_count, epochs, batch, rate, optimiser, seed)
    seeds = list(range(seed, seed + seed_count))
    results = {}
    names = ("metrics.json", "tables.md", "comparison.png")
    find_legacy_files = partial(find_report_files, keys=("sensors", "methods"), names=names[1:])
    with open_output_directory(out, "drmn compare", names, (), find_legacy_files) as outputs:
        base_network = BaseNetwork.from_pretrained(contents, encoder_weights)
        training_tasks, validation_tasks = (
            [
                base_network.prepare_task(
                    Task.from_dataset(sensors_by_name[name], pair[split_index]), backend, view_count, show_progress
                )
                for name, pair in datasets.items()
            ]
            for split_index, view_count in enumerate((first_schedule.epochs, 1))
        )
        comparisons = [
            Comparison(
                training_tasks,
                validation_tasks,
                base_network,
                replace(first_schedule, seed=run_seed),
                torch.device(backend.device),
                show_progress,
            )
            for run_seed in seeds
        ]
        for method in selected_methods:  # written after each, since a comparison takes long
            results[method] = summarize_seeds([comparison.run_method(method) for comparison in comparisons])
            with outputs.stage_files() as staging:
                (staging / "metrics.json").write_text(
                    json.dumps({"sensors": list(datasets), "seeds": seeds, "methods": results}, indent=1)
                )
                (staging / "tables.md").write_text(tables := format_comparison_tables(results, list(datasets)), "utf-8")
                plot_comparison(results, list(datasets), staging / "comparison.png")
    print(f"{tables}\nResults are in {out}")
