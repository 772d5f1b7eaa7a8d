import shutil

import pytest

from sals_ros.core.errors import SalsError
from sals_ros.core.settings import DEFAULT_SAM2_MODEL
from sals_ros.recognition.backbone import Backbone
from sals_ros.runtime.backend import Backend
from sals_ros.runtime.weights import get_model_directory

pytestmark = pytest.mark.slow

DINOV2_MODEL = "facebook/dinov2-small"


@pytest.fixture
def model_directory(tmp_path):
    """Return a directory with DINOv2's config and no weights."""
    shutil.copy(get_model_directory(DINOV2_MODEL) / "config.json", tmp_path)
    return tmp_path


def test_truncated_weights_error_names_file_and_fetch_command(model_directory):
    with (get_model_directory(DINOV2_MODEL) / "model.safetensors").open("rb") as source:
        (model_directory / "model.safetensors").write_bytes(source.read(10**6))
    with pytest.raises(SalsError, match=r"model.safetensors is missing or damaged .* run `sals models fetch`"):
        get_model_directory(str(model_directory))


def test_weights_of_another_model_are_rejected(model_directory):
    (model_directory / "model.safetensors").symlink_to(get_model_directory(DEFAULT_SAM2_MODEL) / "model.safetensors")
    with pytest.raises(SalsError, match="weights are missing"):
        Backbone(str(model_directory), 224, Backend("cpu", "float32"))
