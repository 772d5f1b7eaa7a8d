"""The manifest-based guard of output directories."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sals_ros.core.errors import SalsError
from sals_ros.io.outputs.directory import open_output_directory
from sals_ros.io.outputs.manifest import MANIFEST_NAME, compute_digest

PATTERNS = ("report.txt", "masks/[0-9].png")


def write_outputs(directory, names=("report.txt", "masks/1.png"), command="run", **options):
    with (
        open_output_directory(directory, command, PATTERNS, **options) as outputs,
        outputs.stage_files(["*"]) as staging,
    ):
        for name in names:
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text("output")


def read_files(directory):
    paths = (path for path in directory.rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(directory)): path.read_text() for path in paths}


@pytest.fixture
def out(tmp_path):
    write_outputs(tmp_path / "out")
    return tmp_path / "out"


def test_rerun_removes_stale_outputs_and_keeps_other_files(out):
    (out / "masks/1_fixed.png").write_text("user")
    write_outputs(out, ["masks/2.png"])
    assert read_files(out) == {"masks/1_fixed.png": "user", "masks/2.png": "output"}


def test_edit_with_same_size_and_mtime_is_detected(out):
    status = (out / "report.txt").stat()
    (out / "report.txt").write_text("edited")
    os.utime(out / "report.txt", ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(SalsError, match="has been changed"):
        write_outputs(out)


def test_other_commands_output_is_refused(out):
    with pytest.raises(SalsError, match="is an output of `sals run`"):
        write_outputs(out, command="eval")


def test_input_reached_through_symlink_is_refused(out, tmp_path):
    (tmp_path / "truth").symlink_to(out / "report.txt")
    with pytest.raises(SalsError, match="is an input"):
        write_outputs(out, inputs=[tmp_path / "truth"])


def test_copied_directory_is_usable_through_symlink(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy[1]", copy_function=shutil.copyfile)
    (tmp_path / "link").symlink_to(copy)
    write_outputs(tmp_path / "link", ["masks/2.png"])
    assert read_files(copy) == {"masks/2.png": "output"}


@pytest.mark.parametrize("name", ["masks", "report.txt", MANIFEST_NAME])
def test_symlink_in_place_of_output_is_refused(out, tmp_path, name):
    (out / name).symlink_to((out / name).rename(tmp_path / "moved"))
    with pytest.raises(SalsError, match=r"symbolic link|has been changed"):
        write_outputs(out)


@pytest.mark.parametrize("name", ["../outside", "masks/../../outside", "link/outside", "{root}/outside"])
def test_manifest_path_outside_directory_is_ignored(out, tmp_path, name):
    outside = tmp_path / "outside"
    outside.write_text("user")
    (out / "link").symlink_to(tmp_path)
    entry = {"path": name.format(root=tmp_path), "command": "run", "digests": [compute_digest(outside)]}
    with (out / MANIFEST_NAME).open("a") as manifest:
        manifest.write(json.dumps(entry | {"is_legacy": False}) + '\n[]\n{"path": "trunc')
    write_outputs(out)
    assert outside.read_text() == "user"


def test_file_saved_during_command_is_kept(out):
    with (
        pytest.raises(SalsError, match="has been changed"),
        open_output_directory(out, "run", PATTERNS) as outputs,
        outputs.stage_files(["*"]) as staging,
    ):
        (staging / "report.txt").write_text("new")
        (out / "report.txt").write_text("user")
    assert read_files(out) == {"report.txt": "user", "masks/1.png": "output"}


def test_concurrent_command_is_refused(out):
    with open_output_directory(out, "run", PATTERNS), pytest.raises(SalsError, match="another `sals` command"):
        write_outputs(out)


def test_legacy_files_are_moved_to_backup(tmp_path):
    (tmp_path / "report.txt").write_text("legacy")
    write_outputs(tmp_path, ["report.txt"], find_legacy_files=lambda _: ["report.txt"])
    assert read_files(tmp_path) == {"report.txt": "output", "backup/report.txt": "legacy"}


KILLED_PROGRAM = """
import os, sys
from pathlib import Path
from sals_ros.io.outputs.manifest import Manifest
from sals_ros.io.outputs.directory import open_output_directory

def record_and_kill(*arguments, calls=[]):
    record_entry(*arguments)
    calls.append(None)
    if len(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)

record_entry = Manifest.record_entry
Manifest.record_entry = record_and_kill
with open_output_directory(Path(sys.argv[1]), "run", []) as outputs, outputs.open_appender("report.txt") as append:
    for index in range(2):
        outputs.write_file(f"masks/{index}.png", lambda path: path.write_text("partial"))
        append(b"line")
"""


@pytest.mark.parametrize("record_count", range(1, 6))
def test_rerun_works_after_kill(out, record_count):
    process = subprocess.run([sys.executable, "-c", KILLED_PROGRAM, out, str(record_count)])
    assert process.returncode == -9
    write_outputs(out, ["masks/5.png"])
    assert read_files(out) == {"masks/5.png": "output"}


NAMES = st.sampled_from(["report.txt", "masks/1.png", "masks/2.png", "masks/other.png"])


@given(st.lists(st.tuples(st.sampled_from(["user", "run", "eval"]), st.sets(NAMES)), max_size=6))
def test_no_sequence_of_commands_loses_user_content(steps):
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        expected = {}
        for author, names in steps:
            if author == "user":
                (directory / "masks").mkdir(exist_ok=True)
                for name in names:
                    (directory / name).write_text("user")
                    expected[name] = "user"
            else:
                with suppress(SalsError):
                    write_outputs(directory, names, author)
        assert expected.items() <= read_files(directory).items()
