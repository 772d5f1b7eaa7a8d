"""Mutated messages and bags give an image or a SalsError."""

from random import Random

import pytest
from fuzzing import (
    check_bag,
    check_message,
    create_compressed_messages,
    create_mutated_message,
    create_storage_files,
    mutate,
)

from sals_ros.io.message_decoding import FrameDecoder


@pytest.mark.filterwarnings("ignore:::PIL")
def test_mutated_messages():
    random = Random(0)
    compressed_messages = create_compressed_messages()
    decoder = FrameDecoder()
    for _ in range(1000):
        check_message(create_mutated_message(compressed_messages, random), decoder)


def test_mutated_bags(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    random = Random(0)
    for name, content in create_storage_files(tmp_path) * 20:
        path = tmp_path / f"mutated_{name}"
        path.write_bytes(mutate(content, random))
        check_bag(path)
