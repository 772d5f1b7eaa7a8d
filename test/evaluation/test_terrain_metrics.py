from sals_ros.evaluation.terrain_metrics import TerrainMetrics, format_terrain_summary, summarize_terrain
from sals_ros.mapping.terrain import Terrain

CAUSE = "not level: a step above max_step=0.15 m"
FRAMES = [
    ("", "walk"),
    ("", "stop"),
    (f"1.20 m ahead, 0.10 m to the left: {CAUSE}", "stop"),
    (f"0.90 m ahead: {CAUSE}", "stop"),
    ("depth is unmatched: its nearest stamp is +0.20 s from colour's", "walk"),
    ("", ""),
]


def test_errors_and_causes_are_counted():
    metrics = TerrainMetrics()
    for index, (reason, truth) in enumerate(FRAMES):
        metrics.add(index, Terrain(reason), truth, bytes)
    summary = summarize_terrain([metrics])
    assert summary["stop_causes"] == {CAUSE: 2, "depth is unmatched: its nearest stamp is N s from colour's": 1}
    assert format_terrain_summary(summary).startswith(
        "Walkable in 3 of 6 frames; 1 missed hazards in 3 frames; 1 false stops in 2 frames"
    )
    assert metrics.runs[2] == [2, 3, "stop", CAUSE]
    assert [example.frame for example in metrics.examples] == [0, 1, 2, 4, 5]


def test_error_counts_are_none_without_truth():
    metrics = TerrainMetrics()
    metrics.add(0, Terrain(""))
    summary = summarize_terrain([metrics])
    assert (summary["missed_hazards"], summary["false_stops"]) == (None, None)
