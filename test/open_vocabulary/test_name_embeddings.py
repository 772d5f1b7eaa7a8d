"""The cache of text embeddings, with a fake text encoder."""

from types import SimpleNamespace

import numpy as np
import pytest

from sals_ros.open_vocabulary.name_embeddings import NameEmbedder


@pytest.fixture
def networks(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    captions = []

    def embed_text(caption):
        captions.append(caption)
        return np.float32([len(caption)])

    return SimpleNamespace(fingerprint="model", embed_text=embed_text, captions=captions)


def test_only_new_names_are_embedded_after_a_restart(networks):
    NameEmbedder(networks).embed_names(["cup", "red_mug"])
    embeddings = NameEmbedder(networks).embed_names(["A red mug", "plate", "Cup"])
    assert networks.captions == ["a photo of a cup.", "a photo of a red mug.", "a photo of a plate."]
    assert embeddings.ravel().tolist() == [21, 19, 17]


def test_damaged_cache_is_rebuilt(networks, tmp_path):
    NameEmbedder(networks).embed_names(["cup"])
    (path,) = tmp_path.rglob("*.safetensors")
    path.write_bytes(path.read_bytes()[:-1])
    for _ in range(2):
        NameEmbedder(networks).embed_names(["cup"])
    assert len(networks.captions) == 2


def test_unwritable_cache_is_a_warning(networks, tmp_path, caplog):
    (tmp_path / "sals_ros").touch()
    assert len(NameEmbedder(networks).embed_names(["cup"])) == 1
    assert "not cached" in caplog.text
