"""Lookups in the transforms of a bag, without tf2."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.io.bags.cursor import TopicCursor
from sals_ros.io.bags.deserialization import TF_TYPES
from sals_ros.io.bags.reader import Bag
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.mapping.pose import Pose, PoseBuffer

MAX_LISTED_FRAMES = 12


class Edge(NamedTuple):
    parent: str
    poses: Pose | PoseBuffer  # a single pose for a static transform


def parse_pose(translation: Any, rotation: Any) -> Pose:
    """Convert a `Vector3` or `Point`, and a `Quaternion`."""
    return Pose.from_quaternion(
        (translation.x, translation.y, translation.z), (rotation.x, rotation.y, rotation.z, rotation.w)
    )


def select_tf_topics(bag: Bag, image_topic: str) -> list[str]:
    """Prefer the topics in the namespaces of `image_topic`, since each robot of a fleet uses the same frame names."""
    topics = bag.list_topics(TF_TYPES)
    return [topic for topic in topics if image_topic.startswith(topic.rpartition("/")[0] + "/")] or topics


class TransformTree:
    """Holds all static transforms of `topics`, and the dynamic ones around the current recording time."""

    def __init__(self, bag: Bag, topics: Sequence[str]) -> None:
        self._edges: dict[str, Edge] = {}  # by child frame
        self._cursors = [TopicCursor(bag, topic) for topic in topics if not topic.endswith("static")]
        for topic in topics:
            if topic.endswith("static"):
                for _, message in bag.read_messages(topic):
                    self._add_transforms(message.transforms if message else (), is_static=True)

    def advance(self, record_time: int) -> None:
        for cursor in self._cursors:
            for entry in cursor.read_until(record_time):
                self._add_transforms(entry.message.transforms, is_static=False)

    def are_connected(self, first_frame: str, second_frame: str) -> bool:
        return self._list_ancestors(first_frame)[-1] == self._list_ancestors(second_frame)[-1]

    def describe_frames(self, frame: str) -> str:
        """List the ancestors of `frame`, or else the first of all frames."""
        if ancestors := self._list_ancestors(frame)[1:]:
            return f"its ancestors are {', '.join(ancestors)}"
        names = sorted({*self._edges, *(edge.parent for edge in self._edges.values())})
        return f"the frames include {', '.join(names[:MAX_LISTED_FRAMES])}" if names else "the bag has no TF"

    def look_up_pose(self, target_frame: str, source_frame: str, stamp: int) -> Pose:
        """Return the pose of `source_frame` in a connected frame. Only the transforms between the two are needed."""
        target_chain = self._list_ancestors(target_frame)
        source_chain = self._list_ancestors(source_frame)
        target_pose = self._compose_chain([frame for frame in target_chain if frame not in source_chain], stamp)
        source_pose = self._compose_chain([frame for frame in source_chain if frame not in target_chain], stamp)
        return target_pose.invert() @ source_pose

    def _list_ancestors(self, frame: str) -> list[str]:
        """Return `frame` and its ancestors, up to the root or the end of a cycle."""
        chain = [frame.lstrip("/")]
        while (edge := self._edges.get(chain[-1])) and edge.parent not in chain:
            chain.append(edge.parent)
        return chain

    def _compose_chain(self, frames: Sequence[str], stamp: int) -> Pose:
        pose = Pose.from_planar()
        for frame in frames:
            parent, poses = self._edges[frame]
            with add_error_context(f"TF from '{parent}' to '{frame}'"):
                pose = (poses if isinstance(poses, Pose) else poses.get_pose(stamp)) @ pose
        return pose

    def _add_transforms(self, transforms: Sequence[Any], is_static: bool) -> None:
        for stamped in transforms:
            parent = stamped.header.frame_id.lstrip("/")
            child = stamped.child_frame_id.lstrip("/")
            with suppress(SalsError):  # tf2 also ignores a transform that is not rigid
                pose = parse_pose(stamped.transform.translation, stamped.transform.rotation)
                if is_static:
                    self._edges[child] = Edge(parent, pose)
                    continue
                edge = self._edges.get(child)
                buffer = edge.poses if edge and edge.parent == parent else None
                buffer = buffer if isinstance(buffer, PoseBuffer) else PoseBuffer()
                buffer.add_pose(to_nanoseconds(stamped.header.stamp), pose)
                self._edges[child] = Edge(parent, buffer)
