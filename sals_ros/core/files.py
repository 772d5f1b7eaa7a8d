"""Size-limited reading of text and YAML files, and atomic file replacement."""

import os
from collections import Counter
from pathlib import Path
from typing import Any, ClassVar

import yaml

from sals_ros.core.errors import SalsError

MAX_BYTES = 1_000_000
MAX_YAML_NODE_COUNT = 50_000
IMPLICIT_YAML_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


def check_file_size(path: Path, max_bytes: int) -> None:
    if path.stat().st_size > max_bytes:
        raise SalsError(f"{path} is larger than the limit of {max_bytes // 10**6} MB")


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    check_file_size(path, max_bytes)
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        line = 1 + error.object.count(b"\n", 0, error.start)
        raise SalsError(f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8") from error


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` so that a crash, a power loss or a failed write leaves either the old or the new content."""
    path = path.resolve()  # replace a symlink's target, not the symlink
    temporary_path = path.with_name(f".{path.name}.draft")
    try:
        with temporary_path.open("wb") as file:
            if path.exists():
                temporary_path.chmod(path.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise SalsError(f"{path} could not be written, and is as it was: {error.strerror}") from error
    finally:
        temporary_path.unlink(missing_ok=True)
    directory_descriptor = os.open(path.parent, os.O_RDONLY)
    os.fsync(directory_descriptor)
    os.close(directory_descriptor)


class TextLoader(yaml.SafeLoader):
    """Loads keys and scalars as text, since YAML 1.1 reads `no` as false and `060` as 48. Rejects duplicate keys."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        prefix: [(tag, pattern) for tag, pattern in resolvers if tag in IMPLICIT_YAML_TAGS]
        for prefix, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, stream: bytes) -> None:
        super().__init__(stream)
        self._node_count = 0
        self._expanded_sizes: dict[yaml.Node | None, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Count each alias at its expanded size, which can be exponential in the file size, or infinite."""
        is_alias = self.check_event(yaml.AliasEvent)
        initial_count = self._node_count
        node = super().compose_node(parent, index)
        self._node_count += self._expanded_sizes.get(node, MAX_YAML_NODE_COUNT) if is_alias else 1
        if self._node_count > MAX_YAML_NODE_COUNT:
            raise SalsError(f"exceeds the limit of {MAX_YAML_NODE_COUNT} values, with its aliases expanded")
        self._expanded_sizes[node] = self._node_count - initial_count
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> dict:
        explicit_keys = [str(key.value) for key, _ in node.value if key.value != "<<"]
        if duplicates := [key for key, count in Counter(explicit_keys).items() if count > 1]:
            raise SalsError(f"sets '{duplicates[0]}' more than once")
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}


def read_yaml(path: Path) -> Any:
    """Load `path` with `TextLoader`. An empty file gives an empty mapping."""
    if not path.is_file():
        raise SalsError(f"there is no file {path}")
    check_file_size(path, MAX_BYTES)
    try:
        return yaml.load(path.read_bytes(), TextLoader) or {}
    except SalsError as error:
        raise SalsError(f"{path} {error}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise SalsError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
