"""The `sals` command."""

import io
import logging
import os
import sqlite3
import sys
import warnings

import typer

from sals_ros.cli import annotate, benchmark, classes, demo, doctor, drmn, evaluate, models, run, segment, teach, up
from sals_ros.core.errors import SalsError
from sals_ros.runtime.thread_pools import disable_spin_waiting

app = typer.Typer(
    help="Segment, track and recognise the objects that a robot sees, and learn new classes online.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
COMMANDS = (demo.demo, up.up, run.run, segment.segment, teach.teach, teach.classify, annotate.annotate, doctor.doctor)
for command in (*COMMANDS, benchmark.benchmark):
    app.command()(command)
for name, group in (("classes", classes.app), ("drmn", drmn.app), ("eval", evaluate.app), ("models", models.app)):
    app.add_typer(group, name=name, no_args_is_help=True)


def main() -> None:
    disable_spin_waiting()
    # Suppress the diagnostics of OpenCV, FFmpeg and Pillow for input that is reported as a SalsError.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    warnings.filterwarnings("ignore", "Image size")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # escape characters that the terminal's encoding lacks
    logging.basicConfig(format="%(message)s")
    logging.getLogger("sals_ros").setLevel(logging.INFO)
    try:
        app(prog_name="sals")
    except SalsError as error:
        sys.exit(f"sals: {error}")
    except sqlite3.Error as error:
        sys.exit(f"sals: the database cannot be read or saved: {error}")
    except OSError as error:
        sys.exit(f"sals: {error.filename}: {error.strerror}" if error.filename else f"sals: {error}")


if __name__ == "__main__":
    main()
