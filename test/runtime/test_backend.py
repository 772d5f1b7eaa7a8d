import numpy as np
import pytest
from scenes import load_photo

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import load_settings
from sals_ros.recognition.backbone import Backbone
from sals_ros.recognition.features import compute_descriptors
from sals_ros.runtime.backend import Backend, count_gpus


def embed_crops(crops, backend):
    backbone = Backbone("facebook/dinov2-small", 224, backend)
    return compute_descriptors(np.stack([backbone.embed(crop) for crop in crops]))


@pytest.mark.slow
def test_accelerated_backbone_matches_plain_torch(settings):
    crops = [load_photo("coffee"), load_photo("grass"), load_photo("chelsea") // 5]
    actual = embed_crops(crops, Backend.select(settings))
    expected = embed_crops(crops, Backend("cpu", "float32"))
    cosine_similarities = np.sum(actual * expected, axis=1)
    assert cosine_similarities.min() > 0.985


def test_missing_gpu_error_lists_valid_devices():
    with pytest.raises(SalsError, match="no such GPU; valid here: auto, cpu"):
        Backend.select(load_settings(device=f"cuda:{count_gpus()}"))
