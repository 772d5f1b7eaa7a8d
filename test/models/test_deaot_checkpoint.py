from pathlib import Path

import pytest
import torch
from deaot_inputs import get_checkpoint

from sals_ros.core.errors import SalsError
from sals_ros.models.deaot.checkpoint import load_deaot


@pytest.fixture
def weights():
    return torch.load(get_checkpoint("t"))["state_dict"]


@pytest.mark.slow
def test_bare_state_dict_with_distributed_prefix_loads(weights, tmp_path):
    path = tmp_path / "bare.pth"
    torch.save({f"module.{name}": value for name, value in weights.items()}, path)
    assert torch.equal(load_deaot(path, "t").id_bank.weight, weights["patch_wise_id_bank.weight"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("corrupt_weights", "message"),
    [
        (lambda weights: weights.pop("id_norm.bias"), "id_norm.bias"),
        (lambda weights: weights.update(extra_key=torch.zeros(1)), "extra_key"),
        (lambda weights: weights.update({"id_norm.bias": torch.zeros(3)}), "id_norm.bias"),
        (lambda weights: weights.update(pickled=Path("object")), "not a file of plain weights"),
    ],
)
def test_invalid_state_dict_is_rejected(weights, tmp_path, corrupt_weights, message):
    path = tmp_path / "invalid.pth"
    corrupt_weights(weights)
    torch.save(weights, path)
    with pytest.raises(SalsError, match=f"invalid.pth.*{message}.*model zoo"):
        load_deaot(path, "t")


@pytest.mark.slow
def test_truncated_checkpoint_is_rejected(tmp_path):
    path = tmp_path / "partial.pth"
    path.write_bytes(get_checkpoint("t").read_bytes()[:1_000_000])
    with pytest.raises(SalsError, match="unreadable, truncated"):
        load_deaot(path, "t")


@pytest.mark.slow
def test_checkpoint_of_another_variant_is_rejected():
    with pytest.raises(SalsError, match="does not hold DeAOT variant 's'"):
        load_deaot(get_checkpoint("t"), "s")


def test_missing_checkpoint_error_names_download_source(tmp_path):
    with pytest.raises(SalsError, match=r"missing\.pth.*R50-DeAOTL.*github\.com/yoxu515/aot-benchmark"):
        load_deaot(tmp_path / "missing.pth", "r50-l")


def test_unknown_variant_error_lists_valid_variants(tmp_path):
    with pytest.raises(SalsError, match="choose one of t, s, b, l, r50-l"):
        load_deaot(tmp_path / "missing.pth", "xl")
