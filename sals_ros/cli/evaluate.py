"""Measuring the recogniser on the user's images."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli import segment, sequences
from sals_ros.cli.options import (
    Device,
    OutputPath,
    Profile,
    SettingOverrides,
    build_settings,
    parse_overrides,
    show_progress,
)

app = typer.Typer(help="Measure accuracy on your own data. The class store is not touched.")
app.command()(sequences.bag)
app.command()(sequences.tracking)
app.command("segmentation")(segment.evaluate_segmentation)
ClassDirectory = Annotated[Path, typer.Argument(help="Images laid out as <class>/<recording>/<image>.")]
Seeds = Annotated[int, typer.Option(min=1, max=1000, help="Runs, each with its own split and order of classes.")]


@contextmanager
def stage_report(out: Path, command: str, plot_name: str, metric_keys: Collection[str]) -> Iterator[Path]:
    """Yield the directory for `metrics.json` and `plot_name`. `metric_keys` identify a report without a manifest."""
    from sals_ros.io.outputs.directory import open_output_directory
    from sals_ros.io.outputs.unrecorded import find_report_files

    find_legacy_files = partial(find_report_files, keys=metric_keys, names=[plot_name])
    with (
        open_output_directory(out, command, ["metrics.json", plot_name], (), find_legacy_files) as outputs,
        outputs.stage_files() as staging,
    ):
        yield staging


@app.command()
def continual(
    directory: ClassDirectory,
    out: OutputPath = Path("out/continual"),
    seeds: Seeds = 5,
    shots: Annotated[int | None, typer.Option(min=1, help="Images taught per class; by default, all.")] = None,
    profile: Profile = "default",
    device: Device = None,
    overrides: SettingOverrides = None,
) -> None:
    """Teach the classes one by one and test all of them after each lesson, as the thesis does."""
    from sals_ros.evaluation.continual import Experiment, list_class_images
    from sals_ros.evaluation.plots import plot_continual

    settings = build_settings(profile, overrides, device=device)
    experiment = Experiment(list_class_images(directory), show_progress)
    with stage_report(out, "eval continual", "continual.png", ("accuracy_matrix", "ood_matrix")) as staging:
        report = experiment.run_trials(settings, seeds, shots)
        (staging / "metrics.json").write_text(json.dumps(report, indent=1))
        plot_continual(report, staging / "continual.png")
    print(format_metric_table({profile: report}))
    print(f"Results are in {out}")


@app.command()
def ablations(
    directory: ClassDirectory,
    out: OutputPath = Path("out/ablations"),
    seeds: Seeds = 4,
    device: Device = None,
    overrides: SettingOverrides = None,
) -> None:
    """The thesis's ablations: crop size, loss and score, backbone and column."""
    from sals_ros.core.settings import load_settings
    from sals_ros.evaluation.continual import ABLATIONS, Experiment, list_class_images
    from sals_ros.evaluation.plots import plot_ablations

    common_overrides = parse_overrides(overrides, device=device)
    variants = {name: load_settings("thesis", **(common_overrides | override)) for name, override in ABLATIONS.items()}
    experiment = Experiment(list_class_images(directory), show_progress)
    with stage_report(out, "eval ablations", "ablations.png", ["DINOv2, multilayer"]) as staging:
        reports = {name: experiment.run_trials(settings, seeds) for name, settings in variants.items()}
        (staging / "metrics.json").write_text(json.dumps(reports, indent=1))
        plot_ablations(reports, staging / "ablations.png")
    print(format_metric_table(reports))
    print(f"Results are in {out}")


def format_metric_table(reports: dict[str, dict]) -> str:
    from sals_ros.evaluation.metrics import METRIC_NAMES

    width = max(map(len, reports))
    rows = [
        name.ljust(width) + "".join(f"{report[key]:8.1f}" for key in METRIC_NAMES) for name, report in reports.items()
    ]
    return "\n".join([" " * width + "".join(f"{key:>8}" for key in METRIC_NAMES), *rows])
