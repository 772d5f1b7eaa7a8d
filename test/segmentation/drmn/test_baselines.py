"""The methods of `sals drmn compare`. Expected percentages are from the DRMN paper's Table 4."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from drmn_commands import run_command

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def comparison(rooms, tmp_path_factory):
    directory = tmp_path_factory.mktemp("comparison")
    options = ("--size", 32, "--epochs", 1, "--batch", 12, "--seeds", 1, "--ignore-id", 0, "--out", directory)
    output = run_command("drmn", "compare", rooms, "--sensor", "depth", "--sensor", "grey=colour", *options)
    results = json.loads((directory / "metrics.json").read_text())["methods"]
    return SimpleNamespace(directory=directory, output=output, results=results)


def test_all_methods_run(comparison):
    assert len(comparison.results) == 10


def test_tables_are_printed(comparison):
    assert "% of single" in comparison.output


def test_plot_is_written(comparison):
    assert (comparison.directory / "comparison.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("method", ["single", "default", "rmn", "ormn", "prmn", "drmn"])
def test_parameter_isolation_prevents_forgetting(comparison, method):
    after_first_task, after_second_task = comparison.results[method]["miou"]
    assert after_second_task[0] == after_first_task[0]


def test_drmn_utilization_matches_the_paper(comparison):
    assert comparison.results["drmn"]["utilisation"] == pytest.approx({"depth": 47.8, "grey": 24.95}, abs=0.5)


@pytest.mark.parametrize("method", ["default", "drmn"])
def test_disjoint_maps_do_not_overlap(comparison, method):
    assert comparison.results[method]["overlap"] == 0


def test_prmn_overlap_is_small(comparison):
    assert 0 < comparison.results["prmn"]["overlap"] < 3


def test_rmn_overlap_matches_the_paper(comparison):
    assert comparison.results["rmn"]["overlap"] == pytest.approx(22.85, abs=0.5)


def test_three_seeds_give_mean_and_deviation(sals, rooms, tmp_path):
    options = ("--encoder", "dinov2-small", "--methods", "default", "--size", 32, "--epochs", 1, "--ignore-id", 0)
    output = sals("drmn", "compare", rooms, "--sensor", "colour", *options, "--out", tmp_path / "out")
    metrics = json.loads((tmp_path / "out/metrics.json").read_text())
    result = metrics["methods"]["default"]
    scores = np.ravel(result["miou_by_seed"])
    assert metrics["seeds"] == [0, 1, 2]
    assert len(set(scores)) == 3
    assert result["miou"] == [[pytest.approx(scores.mean())]]
    assert result["miou_std"] == [[pytest.approx(scores.std(ddof=1))]]
    assert f"{scores.mean():.1f} ± {scores.std(ddof=1):.1f}" in output
