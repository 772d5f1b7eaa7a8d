import pytest

from sals_ros.evaluation.ground_truth import GroundTruth
from sals_ros.evaluation.report import write_report
from sals_ros.evaluation.sequence_metrics import FramePrediction, SequenceMetrics, summarize_sequences


@pytest.mark.filterwarnings("error:Glyph")
def test_plots_have_glyphs_for_a_cjk_name(tmp_path):
    metrics = SequenceMetrics("walk", set(), frames_read=1)
    metrics.add(GroundTruth("椅子"), FramePrediction(0, 1, "椅子", 0.5, False), bytes)
    summary = summarize_sequences([metrics]) | {"sequences": [metrics.compute_summary()]}
    write_report(summary, [metrics], tmp_path / "report.html")
    assert "椅子" in (tmp_path / "report.html").read_text("utf-8")
