"""Strict scalar parsing in profiles, overrides and the terrain table."""

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import load_settings
from sals_ros.mapping.traversability import TerrainTable


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [("sam_gap", "060", 60), ("accelerate", "Off", False), ("store", "2024", "2024"), ("rectified", "yes", "true")],
)
def test_profile_and_override_parse_text_identically(tmp_path, key, text, expected):
    (tmp_path / "robot.yaml").write_text(f"{key}: {text}")
    assert getattr(load_settings(str(tmp_path / "robot.yaml")), key) == expected
    assert getattr(load_settings(**{key: text}), key) == expected


@pytest.mark.parametrize("overrides", [{"sam_gap": True}, {"accelerate": 0}])
def test_booleans_and_numbers_are_not_interchangeable(overrides):
    with pytest.raises(SalsError, match="cannot be"):
        load_settings(**overrides)


def test_terrain_table_rejects_a_boolean_speed(tmp_path):
    (tmp_path / "terrains.yaml").write_text("grass: {walkable: true, step_length: 0.2, speed: on}")
    with pytest.raises(SalsError, match="speed: expected a decimal number"):
        TerrainTable.read(str(tmp_path / "terrains.yaml"))


def test_terrain_table_supports_merge_keys(tmp_path):
    (tmp_path / "terrains.yaml").write_text("a: &a {walkable: yes, step_length: .2, speed: 1}\nb: {<<: *a, speed: 010}")
    assert TerrainTable.read(str(tmp_path / "terrains.yaml")).get_gait("b").speed == 10
