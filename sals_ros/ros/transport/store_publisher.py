"""The classifier's latched topics: the classes, the undo history and the queue of unknowns."""

import threading

from sals_ros import msg
from sals_ros.core.class_mask import UNKNOWN_ID, UNLABELED
from sals_ros.recognition.storage.class_store import ClassStore
from sals_ros.recognition.unknown_queue import PendingUnknown, UnknownQueue
from sals_ros.ros.conversions.messages import to_compressed_message
from sals_ros.ros.conversions.vision_messages import LabelInfoPublisher
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode


class StorePublisher:
    """Any thread may call its methods. Each publishes only if its content has changed."""

    def __init__(self, node: SalsNode, store: ClassStore, queue: UnknownQueue) -> None:
        self.mask_ids: dict[str, int] = {}  # by class name
        self._node = node
        self._store = store
        self._queue = queue
        self._class_lock = threading.Lock()
        self._unknown_lock = threading.Lock()
        self._published_revision = -1
        self._published_unknowns: list[PendingUnknown] | None = None
        self._unknown_publisher = node.add_publisher(msg.UnknownArray, "unknowns", LATCHED_QOS)
        self._mask_class_publisher = node.add_publisher(msg.KnownClassArray, "mask_classes", LATCHED_QOS)
        self._merged_class_publisher = node.add_publisher(msg.KnownClassArray, "merged_classes", LATCHED_QOS)
        self._class_publisher = node.add_publisher(msg.KnownClassArray, "classes", LATCHED_QOS)
        self._history_publisher = node.add_publisher(msg.History, "history", LATCHED_QOS)
        self._label_table = LabelInfoPublisher(node, "", "SAM, DINOv2 and a PNN", str(store.database.path))

    def publish_unknowns(self) -> None:
        """Publish the queue from memory, without waiting for the store."""
        with self._unknown_lock:
            if (pending := self._queue.get_pending()) == self._published_unknowns:
                return
            unknowns = [
                msg.Unknown(unknown_id=unknown_id, sightings=sightings, thumbnail=to_compressed_message(thumbnail))
                for unknown_id, sightings, thumbnail in pending
            ]
            self._unknown_publisher.publish(msg.UnknownArray(unknowns=unknowns))
            self._published_unknowns = pending

    def publish_classes(self) -> None:
        with self._class_lock:
            if (revision := self._store.get_revision()) == self._published_revision:
                return
            lessons = self._store.get_lessons()
            names = dict(sorted(set(lessons.values())))
            gaits = self._store.get_gaits()
            classes = {
                class_id: msg.KnownClass(class_id=class_id, name=name, gait=gaits.get(class_id, ""))
                for class_id, name in names.items()
            }
            for lesson_id, known in lessons.items():
                classes[known.id].lesson_ids.append(lesson_id)
            self._publish_merged_classes(names)
            self._class_publisher.publish(msg.KnownClassArray(classes=list(classes.values())))
            self._history_publisher.publish(msg.History(**self._store.database.get_history()._asdict()))
            self._publish_mask_classes(names, revision)
            self._published_revision = revision

    def _publish_merged_classes(self, names: dict[int, str]) -> None:
        merged_names = self._store.get_merged_names()
        merged = [
            msg.KnownClass(class_id=class_id, name=name)
            for class_id in names
            for name in merged_names.get(class_id, [])
        ]
        self._merged_class_publisher.publish(msg.KnownClassArray(classes=merged))

    def _publish_mask_classes(self, names: dict[int, str], revision: int) -> None:
        mask_ids = self._store.get_mask_ids()
        names_by_mask_id = {mask_ids[class_id]: name for class_id, name in names.items() if class_id in mask_ids}
        self.mask_ids = {name: mask_id for mask_id, name in names_by_mask_id.items()}
        mask_classes = [msg.KnownClass(class_id=mask_id, name=name) for mask_id, name in names_by_mask_id.items()]
        self._mask_class_publisher.publish(msg.KnownClassArray(classes=mask_classes))
        self._label_table.publish({UNKNOWN_ID: "unknown", **names_by_mask_id}, revision)
        unassigned_count = len(names) - len(names_by_mask_id)
        problem = f"all {UNLABELED - 1} mask ids are in use: {unassigned_count} classes are unknown in /sals/mask"
        self._node.diagnostics.warnings_by_source["mask ids"] = problem if unassigned_count else ""
