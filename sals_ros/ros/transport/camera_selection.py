"""Selection of the colour camera among the published image topics, by the names that drivers give them."""

import re
from collections.abc import Iterable

from sals_ros.core.errors import SalsError

PREFERRED_TOPIC = "/camera/color/image_raw"
NON_COLOR_WORDS = frozenset(
    {"confidence", "depth", "disparity", "gray", "grey", "infra", "ir", "lwir", "mask", "mono", "thermal"}
    | {"compresseddepth", "debug", "nn", "overlay", "preview", "sals"}
)
STREAM_WORDS = ("rgb", "color", "left", "right", "stereo")  # one camera's streams, in order of preference


def select_camera_topic(topics: Iterable[str], robot_namespace: str = "") -> str:
    """Return the colour stream of the only camera under `robot_namespace`.

    Raise `SalsError` if there is none or more than one: another camera would not match the configured pose.
    """
    topics = sorted(topics)
    candidates = [
        topic
        for topic in topics
        if topic.startswith(f"{robot_namespace}/")
        and not topic.removeprefix(get_camera_name(topic)).startswith("/stereo")  # OAK's depth; ZED's image pair
        and NON_COLOR_WORDS.isdisjoint(split_words(topic.removeprefix(robot_namespace)))
    ]
    if robot_namespace + PREFERRED_TOPIC in candidates:
        return robot_namespace + PREFERRED_TOPIC
    streams: dict[str, str] = {}
    for topic in sorted(candidates, key=rank_topic):
        streams.setdefault(get_camera_name(topic), topic)
    if len(streams) == 1:
        return streams.popitem()[1]
    if streams:
        choices = ", ".join(sorted(streams.values()))
        raise SalsError(f"found {len(streams)} cameras; set image_topic to one of {choices}")
    raise SalsError(
        f"found no colour camera under {robot_namespace or '/'}; start its driver, or set image_topic. "
        f"Live image topics: {', '.join(topics) or 'none'}"
    )


def split_words(topic: str) -> list[str]:
    return re.findall("[a-z]+", topic.lower())


def get_camera_name(topic: str) -> str:
    """Return the part of `topic` that all streams of one camera share."""
    namespace = topic.removesuffix("/compressed").rpartition("/")[0]
    return re.sub(rf"/({'|'.join(STREAM_WORDS)})(_(raw|rect|rectified))?(/(color|raw|rect))*$", "", namespace)


def rank_topic(topic: str) -> tuple[int, bool, bool, bool]:
    """Return a sort key. Drivers align depth with the rectified stream, where they publish one."""
    words = split_words(topic.removeprefix(get_camera_name(topic)))
    stream = next((STREAM_WORDS.index(word) for word in words if word in STREAM_WORDS), 0)
    return stream, "rect" not in words, "color" not in words, "compressed" in words
