"""The terrain table and the traversability policy."""

import pytest
from mapping_inputs import make_policy

from sals_ros.core.errors import SalsError
from sals_ros.mapping.traversability import TerrainTable, TraversabilityPolicy

CLASS_ID = 1
TABLE_TEXT = """
stones: {walkable: true, step_length: 0.1, speed: 0.1}
grass: {walkable: true, step_length: 0.2, speed: 0.2}
water: {walkable: false}
gaits:
  Normal: {walkable: true, step_length: 0.3, speed: 0.3}
  avoid: {walkable: false}
"""


@pytest.fixture
def terrain_file(tmp_path):
    path = tmp_path / "terrains.yaml"
    path.write_text(TABLE_TEXT)
    return path


@pytest.fixture
def new_policy(terrain_file):
    return TraversabilityPolicy(TerrainTable.read(str(terrain_file)))


def test_nothing_is_walkable_before_either_class_list(new_policy):
    assert "have not arrived" in new_policy.decide_gait(CLASS_ID).reason


def test_nothing_is_walkable_before_merged_class_list(new_policy):
    new_policy.set_classes([(1, "stones", "normal")])
    assert "have not arrived" in new_policy.decide_gait(CLASS_ID).reason


def test_nothing_is_walkable_before_class_list(new_policy):
    new_policy.set_merged_classes([])
    assert "have not arrived" in new_policy.decide_gait(CLASS_ID).reason


def test_class_missing_from_class_list_is_not_walkable(terrain_file):
    decision = make_policy(terrain_file).decide_gait(2)
    assert "no entry for class_id=2" in decision.reason


@pytest.mark.parametrize(
    ("label", "chosen_gait", "merged_classes", "expected_gait", "expected_reason"),
    [
        ("stones", "", [], "stones", ""),
        ("stones", "normal", [], "Normal", ""),
        ("ice", "normal", [], "Normal", ""),
        ("stones", "avoid", [], "avoid", "'stones' is not walkable"),
        ("water", "normal", [], "water", "'water' is not walkable"),
        ("stones", "normal", [(1, "Water"), (1, "grass")], "water", "'stones' is not walkable"),
        ("stones", "", [(1, "grass"), (1, "ice"), (2, "water")], "stones", ""),
    ],
)
def test_gait_precedence(new_policy, label, chosen_gait, merged_classes, expected_gait, expected_reason):
    new_policy.set_classes([(1, label, chosen_gait)])
    new_policy.set_merged_classes(merged_classes)
    decision = new_policy.decide_gait(CLASS_ID)
    assert decision.gait.name == expected_gait
    assert decision.reason == expected_reason


def test_chosen_gait_missing_from_table_is_not_walkable(terrain_file):
    decision = make_policy(terrain_file, chosen_gait="removed").decide_gait(CLASS_ID)
    assert decision.gait is None
    assert "no gait for 'stones'" in decision.reason


@pytest.mark.parametrize("name", ["ramp", "stones", "lab_floor"])
def test_default_table_makes_no_class_walkable_by_its_name(name):
    assert "no gait" in make_policy(name=name).decide_gait(CLASS_ID).reason


def test_undoing_merge_removes_inherited_prohibition(terrain_file):
    policy = make_policy(terrain_file)
    policy.set_merged_classes([(1, "water")])
    policy.set_merged_classes([])
    assert policy.decide_gait(CLASS_ID).reason == ""


@pytest.mark.parametrize(
    ("label", "chosen_gait", "expected_speed", "is_walkable"),
    [("010", "", 0.3, True), ("café", "", 1, True), ("ice", "slow", 0.3, True), ("no", "slow", 0, False)],
)
def test_table_accepts_utf16_crlf_anchors_and_ambiguous_scalars(
    tmp_path, label, chosen_gait, expected_speed, is_walkable
):
    lines = [
        "no:",
        "  walkable: no",
        "010: &a {walkable: Yes, step_length: '0.2', speed: 3e-1}",
        "Café: {<<: *a, speed: 1}",
        "gaits: {Slow: *a}",
    ]
    path = tmp_path / "terrains.yaml"
    path.write_bytes("\r\n".join(lines).encode("utf-16"))
    gait = make_policy(path, chosen_gait, label).decide_gait(CLASS_ID).gait
    assert gait.speed == expected_speed
    assert gait.walkable == is_walkable


@pytest.mark.parametrize(
    ("text", "expected_error"),
    [
        ("a: {walkable: true, step_length: 25, speed: 1}", "'a', step_length: input should be less"),
        ("a: {walkable: true, step_length: 0,2, speed: 1}", "'a', 2: extra inputs"),
        ("a: {walkable: true, step_lenght: 0.2, speed: 1}", "step_lenght"),
        ("a: {walkable: true}", "needs a step_length"),
        ("a: {walkable: false}\nA: {walkable: false}", "listed twice"),
        ("a: {walkable: false}\na: {walkable: false}", "more than once"),
        ("- a", "expected a mapping"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, text, expected_error):
    path = tmp_path / "terrains.yaml"
    path.write_text(text)
    with pytest.raises(SalsError, match=expected_error):
        TerrainTable.read(str(path))
