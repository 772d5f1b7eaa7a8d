import pytest
import torch
from safetensors.torch import save_file
from segment_anything import sam_model_registry

from sals_ros.core.errors import SalsError
from sals_ros.models.sam.checkpoint import load_sam


def make_zero_weights(variant):
    """Return a state dict of broadcast zeros, with the keys and shapes of `variant` and almost no storage."""
    with torch.device("meta"):
        sam = sam_model_registry[variant]()
    return {name: torch.zeros(()).expand(value.shape) for name, value in sam.state_dict().items()}


@pytest.mark.slow
def test_pth_checkpoint_matches_hub_model(tmp_path):
    expected = load_sam("facebook/sam-vit-base").state_dict()
    path = tmp_path / "sam_vit_b.pth"
    torch.save(expected, path)
    torch.testing.assert_close(load_sam(str(path)).state_dict(), expected, rtol=0, atol=0)


def test_truncated_checkpoint_is_rejected(tmp_path):
    path = tmp_path / "sam_vit_b.pth"
    torch.save({"pos_embed": torch.zeros(1 << 20)}, path)
    path.write_bytes(path.read_bytes()[: 1 << 20])
    with pytest.raises(SalsError, match=r"sam_vit_b\.pth.*truncated.*segment-anything"):
        load_sam(str(path))


@pytest.mark.slow
@pytest.mark.parametrize(("variant", "block_count"), [("vit_l", 24), ("vit_h", 32)])
def test_variant_is_inferred_from_shapes(tmp_path, variant, block_count):
    path = tmp_path / "sam.pth"
    torch.save(make_zero_weights(variant), path)
    assert len(load_sam(str(path)).image_encoder.blocks) == block_count


@pytest.mark.parametrize(
    ("make_content", "message"),
    [
        (None, "there is no checkpoint"),
        (lambda: [1, 2], "does not hold a network's weights"),
        (lambda: {"fc.weight": torch.zeros(2)}, "does not hold SAM ViT-B, L or H"),
        pytest.param(
            lambda: dict(list(make_zero_weights("vit_b").items())[:-1]), "1 weights are missing", marks=pytest.mark.slow
        ),
    ],
)
def test_invalid_checkpoint_error_is_one_line_with_path(tmp_path, make_content, message):
    path = tmp_path / "sam.pth"
    if make_content:
        torch.save(make_content(), path)
    with pytest.raises(SalsError, match=message) as error:
        load_sam(str(path))
    assert str(path) in str(error.value)
    assert "\n" not in str(error.value)


def test_directory_with_another_model_is_rejected(tmp_path):
    save_file({"fc.weight": torch.zeros(2)}, tmp_path / "model.safetensors")
    with pytest.raises(SalsError, match=r"model\.safetensors does not hold SAM"):
        load_sam(str(tmp_path))
