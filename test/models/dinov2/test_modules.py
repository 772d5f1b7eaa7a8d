import pytest
import torch
import transformers

from sals_ros.core.errors import SalsError
from sals_ros.models.dinov2.crop_encoder import CropEncoder
from sals_ros.models.dinov2.modules import PatchEncoder, build_backbone

pytestmark = pytest.mark.slow

SMALL_CONFIG = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1}


def test_register_tokens_are_not_patches(tmp_path):
    torch.manual_seed(0)
    config = transformers.Dinov2WithRegistersConfig(patch_size=14, num_register_tokens=4, **SMALL_CONFIG)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    encoder = build_backbone(PatchEncoder, str(tmp_path), (42, 56), "cpu")
    (patches,) = encoder(torch.zeros(1, 42, 56, 3, dtype=torch.uint8))
    assert patches.shape == (1, 3, 4, 8)


def test_the_encoders_share_their_weights(tmp_path):
    transformers.AutoModel.from_config(transformers.Dinov2Config(**SMALL_CONFIG)).save_pretrained(tmp_path)
    crop_encoder = build_backbone(CropEncoder, str(tmp_path), (56, 56), "cpu")
    patch_encoder = build_backbone(PatchEncoder, str(tmp_path), (42, 56), "cpu")
    assert set(patch_encoder.parameters()) < set(crop_encoder.parameters())
    assert len(crop_encoder.model.encoder.layer) == 2


def test_an_unsupported_backbone_is_a_one_line_error(tmp_path):
    config = transformers.BertConfig(vocab_size=8, intermediate_size=8, **SMALL_CONFIG)
    transformers.AutoModel.from_config(config).save_pretrained(tmp_path)
    with pytest.raises(SalsError, match=r"\Abackbone '.*' is not supported .*ResNet\Z"):
        build_backbone(CropEncoder, str(tmp_path), (56, 56), "cpu")
