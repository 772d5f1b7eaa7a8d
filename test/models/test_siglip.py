"""SigLIP 2's split towers and preprocessing against Transformers."""

import numpy as np
import pytest
from scenes import load_photo

from sals_ros.core.settings import load_settings
from sals_ros.models.siglip.networks import SiglipNetworks, get_siglip_directory
from sals_ros.open_vocabulary.matching import LOGIT_SCALE
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.weights import load_pretrained

pytestmark = pytest.mark.slow

# What the published Siglip2Tokenizer gives for TEXT, with padding="max_length" and max_length=64.
TEXT = "A photo of a Red mug."
TOKEN_IDS = [235250, 2686, 576, 476, 3118, 24464, 235265, 1, *[0] * 56]


def test_embeddings_equal_those_of_transformers():
    import torch
    from transformers import SiglipImageProcessorPil, SiglipModel

    settings = load_settings(device="cpu")
    image = load_photo("coffee")
    model = load_pretrained(SiglipModel, get_siglip_directory(settings.siglip_model))
    processor = SiglipImageProcessorPil(resample=2)  # bilinear, as in the published preprocessor_config.json
    with torch.inference_mode():
        expected = model(torch.tensor([TOKEN_IDS]), **processor(image, return_tensors="pt"))
    networks = SiglipNetworks(settings.siglip_model, Backend.select(settings))
    image_embeddings = networks.embed_regions(networks.encode_patches(image), np.ones((1, networks.grid_size**2)))
    np.testing.assert_allclose(image_embeddings, expected.image_embeds, atol=1e-4)
    np.testing.assert_allclose(networks.embed_text(TEXT), expected.text_embeds[0], atol=1e-4)
    assert model.logit_scale.exp().item() == pytest.approx(LOGIT_SCALE, abs=0.1)
