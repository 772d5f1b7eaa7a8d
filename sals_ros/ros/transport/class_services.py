"""The classifier's services, which teach and manage classes."""

from collections.abc import Callable
from functools import partial
from typing import Any

from std_srvs.srv import Trigger

from sals_ros import msg, srv
from sals_ros.core.class_names import get_name_key
from sals_ros.core.errors import SalsError
from sals_ros.io.message_decoding import to_nanoseconds
from sals_ros.recognition.labeling import LabelingService
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.archive import pack_archive, unpack_archive
from sals_ros.recognition.thumbnails import encode_highlight, encode_lesson_thumbnail
from sals_ros.recognition.unknown_queue import UnknownQueue
from sals_ros.ros.conversions.messages import to_byte_array
from sals_ros.ros.conversions.segmentation_messages import parse_region
from sals_ros.ros.nodes.base import LATCHED_QOS, SalsNode

Handler = Callable[[Any, Any], str]


class ClassServices:
    """`publish_changes` runs after each successful change, before the response is sent."""

    def __init__(
        self,
        node: SalsNode,
        recogniser: Recogniser,
        queue: UnknownQueue,
        labeling: LabelingService,
        publish_changes: Callable[[], None],
    ) -> None:
        self._recogniser = recogniser
        self._store = store = recogniser.store
        self._queue = queue
        self._labeling = labeling
        self._publish_changes = publish_changes
        self._gaits: list[str] | None = None  # None until a locator publishes them
        node.add_subscription(msg.Gaits, "gaits", self._receive_gaits, LATCHED_QOS)
        slow_handlers: dict[str, tuple[type, Handler]] = {
            "label": (srv.Label, self._handle_label),
            "teach": (srv.Teach, self._handle_teach),
            "reject": (srv.Reject, self._handle_reject),
            "import_classes": (srv.ImportClasses, self._handle_import),
        }
        quick_handlers: dict[str, tuple[type, Handler]] = {
            "dismiss": (srv.Dismiss, self._handle_dismiss),
            "rename": (srv.Rename, lambda request, _: store.rename(request.name, request.new_name)),
            "forget": (srv.Forget, lambda request, _: store.forget(request.name)),
            "set_gait": (srv.SetGait, self._handle_set_gait),
            "edit_class": (srv.EditClass, self._handle_edit_class),
            "remove_lesson": (srv.RemoveLesson, lambda request, _: store.remove_lesson(request.lesson_id)),
            "move_lesson": (srv.MoveLesson, lambda request, _: store.move_lesson(request.lesson_id, request.name)),
            "undo": (Trigger, lambda *_: self._step_history(is_redo=False)),
            "redo": (Trigger, lambda *_: self._step_history(is_redo=True)),
            "step_history": (srv.StepHistory, lambda request, _: self._step_history(request.redo, request.action_id)),
        }
        for name, (service_type, handler) in (slow_handlers | quick_handlers).items():
            node.add_service(service_type, name, partial(self._apply_change, handler), name in slow_handlers)
        node.add_service(srv.ExportClasses, "export_classes", self._handle_export, is_slow=True)
        node.add_service(srv.Thumbnail, "thumbnail", self._handle_thumbnail)

    def _apply_change(self, handler: Handler, request: Any, response: Any) -> str:
        message = handler(request, response)
        self._publish_changes()
        return message

    def _receive_gaits(self, message: Any) -> None:
        self._gaits = message.names

    def _resolve_gait(self, name: str) -> str:
        """Return the terrain table's spelling of the gait `name`."""
        if not (name := name.strip()) or self._gaits is None:
            return name
        if matches := [gait for gait in self._gaits if get_name_key(gait) == get_name_key(name)]:
            return matches[0]
        raise SalsError(f"the terrain table has no gait '{name[:100]}'; it has {', '.join(self._gaits) or 'none'}")

    def _handle_label(self, request: Any, response: Any) -> str:
        gait = self._resolve_gait(request.gait)
        if has_region(request):
            image, mask = parse_region(request.image, request.mask)
            known = self._labeling.label_region(request.name, image, mask, request.track_id, gait)
        elif request.unknown_id:
            known = self._labeling.label_unknown(request.name, request.unknown_id, gait)
        elif request.track_id:
            stamp = to_nanoseconds(request.stamp) or None
            known = self._labeling.label_track(request.name, request.track_id, stamp, gait)
        else:
            raise SalsError(
                "say what to label: an unknown_id from /sals/unknowns, a track_id from /sals/objects, or image and mask"
            )
        response.class_id = known.id
        return f"learned '{known.name}'"

    def _handle_teach(self, request: Any, response: Any) -> str:
        if len(request.images) != len(request.masks):
            raise SalsError(f"images has {len(request.images)} entries and masks {len(request.masks)}; they must match")
        gait = self._resolve_gait(request.gait)
        known = self._recogniser.teach_regions(
            request.name, list(map(parse_region, request.images, request.masks)), gait
        )
        response.class_id = known.id
        return f"learned '{known.name}'"

    def _handle_reject(self, request: Any, _: Any) -> str:
        if has_region(request):
            image, mask = parse_region(request.image, request.mask)
            known = self._labeling.reject_region(request.name, image, mask, request.track_id)
            return f"the region is not '{known.name}'"
        if not request.track_id:
            raise SalsError("say what to reject: a track_id from /sals/objects, or image and mask")
        known = self._labeling.reject_track(request.name, request.track_id, to_nanoseconds(request.stamp) or None)
        return f"track {request.track_id} is not '{known.name}'"

    def _handle_set_gait(self, request: Any, _: Any) -> str:
        return self._store.set_gait(request.name, self._resolve_gait(request.gait))

    def _handle_edit_class(self, request: Any, _: Any) -> str:
        gait = self._resolve_gait(request.gait) if request.set_gait else None
        return self._store.edit_class(request.name, request.new_name or None, gait, request.allow_merge)

    def _handle_thumbnail(self, request: Any, response: Any) -> str:
        if request.lesson_id:
            jpeg = encode_lesson_thumbnail(self._store.get_first_view(request.lesson_id))
        elif request.unknown_id:
            jpeg = encode_highlight(self._queue.select_views(request.unknown_id)[0])
        else:
            jpeg = self._store.get_thumbnail(request.class_id)
        response.jpeg = to_byte_array(jpeg)
        return "found"

    def _handle_dismiss(self, request: Any, _: Any) -> str:
        self._queue.dismiss(request.unknown_id)
        return f"dismissed unknown {request.unknown_id}"

    def _handle_export(self, request: Any, response: Any) -> str:
        response.archive = to_byte_array(pack_archive(self._store, request.names))
        return f"packed {len(response.archive)} bytes"

    def _handle_import(self, request: Any, _: Any) -> str:
        return self._recogniser.import_lessons(unpack_archive(bytes(request.archive)))

    def _step_history(self, is_redo: bool, expected_id: int | None = None) -> str:
        message = self._store.redo(expected_id) if is_redo else self._store.undo(expected_id)
        self._queue.refresh()
        return message


def has_region(request: Any) -> bool:
    """Return whether `request` has both `image` and `mask`. Raise `SalsError` if it has only one."""
    if bool(request.image.data) != bool(request.mask.counts):
        raise SalsError("image and mask must be given together")
    return bool(request.mask.counts)
