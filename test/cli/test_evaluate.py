"""`sals eval bag`, `sals eval tracking` and `sals eval continual`."""

import base64
import json
import re

import numpy as np
import pytest
from recordings import CLASS_NAMES, SCENES, SUBJECTS, write_recording
from scenes import render_scene, sample_views, save_image

from sals_ros.core.mask import Mask
from sals_ros.io.message_decoding import decode_image

pytestmark = pytest.mark.slow


def read_scores(directory):
    metrics = json.loads((directory / "metrics.json").read_text())
    return {key: value for key, value in metrics.items() if key not in ("ms_per_frame", "sequences")}


def test_eval_bag_is_repeatable_and_leaves_the_store_unchanged(sals, tmp_path):
    rows = "".join(f"{index},{CLASS_NAMES[name]}\n" for index, name in enumerate(SUBJECTS))
    (tmp_path / "truth.csv").write_text(f"frame,label\n{rows}")
    bag = write_recording(tmp_path / "walk")
    sals(
        "teach",
        CLASS_NAMES["coffee"],
        save_image(tmp_path / "cup.png", SCENES[7][0][45:195, 85:235]),
        "--store",
        "store",
    )
    store_content = (tmp_path / "store").read_bytes()
    for directory in ("first", "second"):
        sals("eval", "bag", bag, "--truth", "truth.csv", "--out", directory, "--store", "store")
    scores = read_scores(tmp_path / "first")
    assert scores == read_scores(tmp_path / "second")
    assert (tmp_path / "store").read_bytes() == store_content
    assert scores["frames"] == 21
    assert scores["questions"] == 1
    assert scores["wrong_frames"] == 0
    assert scores["confusion"]["=cat()"]["unknown"] >= 1
    assert scores["prior_classes"]["frames"] == 7
    assert scores["accuracy"] > 0.7
    assert scores["accuracy_as_thesis"] == pytest.approx(scores["accuracy"] + 1 / 21)
    report = (tmp_path / "first/report.html").read_text()
    assert "&lt;b&gt;$cup" in report
    assert "<b>$cup" not in report
    assert 'src="http' not in report
    assert "0,0,'=cat(),unknown," in (tmp_path / "first/frames.csv").read_text()


def test_leave_one_out_teaches_only_from_the_other_sequences(sals, tmp_path):
    (tmp_path / "names").write_text("ground\ncat\ncup")
    for sequence, steps in (("a", range(3)), ("b", range(4, 12))):
        for step in steps:
            image, (mask,) = SCENES[step]
            save_image(tmp_path / f"{sequence}/{step}.png", image)
            save_image(tmp_path / f"{sequence}_ids/{step}.png", mask.to_array() * np.uint8(1 + (step >= 7)))
    sals("eval", "bag", "a", "b", "--truth", "a_ids", "--truth", "b_ids", "--classes", "names", "--leave-one-out")
    first, second = json.loads((tmp_path / "out/eval/metrics.json").read_text())["sequences"]
    assert first["accuracy"] == 1
    assert first["questions"] == 0
    assert first["mask_j"] > 0.9
    assert second["classes"]["cat"]["questions"] == 0
    assert second["new_classes"]["questions"] == 1


def test_lost_frame_is_reported_with_its_file_name_and_true_outline(sals, tmp_path):
    image, (mask,) = SCENES[0]
    (tmp_path / "names").write_text("ground\ncat")
    save_image(tmp_path / "clip/<b>.png", image)
    save_image(tmp_path / "ids/<b>.png", mask.to_array() * np.uint8(1))
    assert "1 lost" in sals("eval", "bag", "clip", "--truth", "ids", "--classes", "names", "--set", "mode=prompt")
    scores = read_scores(tmp_path / "out/eval")
    assert (scores["lost_frames"], scores["unknown_frames"]) == (1, 0)
    assert (tmp_path / "out/eval/frames.csv").read_text().splitlines()[1] == "0,0,cat,,-1.0000,0,lost"
    report = " ".join((tmp_path / "out/eval/report.html").read_text().split())
    assert "Frame 0 (&lt;b&gt;.png): <b>cat</b> was <b>lost</b>" in report
    thumbnail = decode_image(base64.b64decode(re.search(r'image/jpeg;base64,([^"]+)', report)[1]))
    outline = Mask.from_array((thumbnail[..., :2].min(2) > 200) & (thumbnail[..., 2] < 120))
    assert outline.box == pytest.approx(mask.box, abs=3)


def test_eval_tracking_reads_the_davis_layout(sals, tmp_path):
    for step in range(4):
        image, (cat, cup) = render_scene(("chelsea", 150 + 8 * step, 240), ("coffee", 480, 240))
        save_image(tmp_path / f"davis/JPEGImages/480p/pair/{step:05}.jpg", image)
        save_image(
            tmp_path / f"davis/Annotations/480p/pair/{step:05}.png", cat.to_array() + np.uint8(2) * cup.to_array()
        )
    sals("eval", "tracking", "davis")
    metrics = json.loads((tmp_path / "out/tracking/metrics.json").read_text())
    assert metrics["j"] > 0.9
    assert list(metrics["clips"]["pair"]["objects"]) == ["1", "2"]


def test_eval_continual_reports_and_creates_no_store(sals, tmp_path):
    for name in ("chelsea", "coffee", "grass"):
        for index, view in enumerate(sample_views(name, 6)):
            save_image(tmp_path / f"set/{name}/{index % 2}/{index}.jpg", view)
    sals("eval", "continual", "set", "--out", "out", "--seeds", "2")
    report = json.loads((tmp_path / "out/metrics.json").read_text())
    assert [report[name] for name in ("A", "A_OOD", "AUROC")] == pytest.approx([100] * 3)
    assert len(report["runs"]) == 2
    assert (tmp_path / "out/continual.png").read_bytes().startswith(b"\x89PNG")
    assert not (tmp_path / "data").exists()
