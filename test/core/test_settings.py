"""Profile loading, validation errors and the settings page."""

import os
from pathlib import Path

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import BUILTIN_PROFILES, Settings, describe_allowed_values, load_settings
from sals_ros.visualization.tables import format_markdown_table


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("min_aera: 5", "no setting 'min_aera'; did you mean 'min_area'"),
        ("gaze_x: 320", "gaze_x cannot be 320: allowed are numbers from 0 to 1"),
        ("gaze_x: 0,5", "gaze_x cannot be '0,5'"),
        ("device: gpu", "allowed are auto, cpu, cuda or cuda:N"),
        ("mode: automatic", "allowed are gaze, auto, prompt"),
        ("input_size: 300", "multiples of 32 from 128 to 1024"),
        ("mode: auto\nmode: gaze", "'mode' more than once"),
        ("sam_gap: 1:30", "sam_gap cannot be '1:30'"),
        ("sam_gap: 1_0", "sam_gap cannot be '1_0'"),
        ("camera_height: on", "camera_height cannot be 'on'"),
        ("accelerate: 1", "accelerate cannot be 1: expected true or false"),
        ("a: &a [*a]", "aliases expanded"),
        pytest.param(
            "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(40)),
            "aliases expanded",
            id="nested_aliases",
        ),
        ("mode:auto", "lines of `setting: value`"),
        ("mode: [auto", "not valid YAML"),
    ],
)
def test_invalid_profile_error_names_the_key_and_the_allowed_values(tmp_path, text, cause):
    (tmp_path / "robot.yaml").write_text(text)
    with pytest.raises(SalsError, match=cause):
        load_settings(str(tmp_path / "robot.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_profile_with_windows_encoding_and_line_endings(tmp_path, encoding):
    (tmp_path / "robot.yaml").write_bytes('gaze_y: 8e-1\r\nmode: "auto"  # café\r\n'.encode(encoding))
    expected = load_settings(gaze_y=0.8, mode="auto", device="cpu")
    assert load_settings(str(tmp_path / "robot.yaml"), device="cpu") == expected


def test_builtin_profiles_load():
    assert {load_settings(name).tracker for name in BUILTIN_PROFILES} == {"sam2", "deaot"}


def test_undefined_profile_error_lists_the_builtin_profiles():
    with pytest.raises(SalsError, match="nor one of accurate, default, thesis"):
        load_settings("fast")


def format_default(value):
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    return "" if value == "" else f"`{value}`"


def test_settings_page_is_current():
    rows = [
        (f"`{key}`", format_default(field.default), describe_allowed_values(key), field.description)
        for key, field in sorted(Settings.model_fields.items())
    ]
    table = format_markdown_table(("Setting", "Default", "Allowed", "Meaning"), rows)
    path = Path(__file__).parents[2] / "docs/settings.md"
    introduction, _, _ = path.read_text().partition("| Setting |")
    if os.environ.get("SALS_WRITE_DOCS"):
        path.write_text(introduction + table)
    assert path.read_text() == introduction + table, "run this test with SALS_WRITE_DOCS=1"
