"""The backend of the annotation page."""

import secrets
import threading
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from sals_ros.annotation.editing import AnnotationEditor
from sals_ros.annotation.frame_cache import FrameCache
from sals_ros.annotation.labeling import FrameMask, Tracklet, TrackletLabeler
from sals_ros.annotation.rendering import MAX_FRAME_SIDE, draw_labels, draw_thumbnail, list_objects
from sals_ros.annotation.results import ResultSummary
from sals_ros.console.annotation.commands import Command, Selection
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import Settings
from sals_ros.io.recording import Recording

PLACEHOLDER_SHAPE = (480, 640, 3)


class AnnotationReview:
    """Thread-safe. A command names the `revision` that its page shows, and is refused after any other change."""

    def __init__(
        self,
        labeler: TrackletLabeler,
        recording: Recording,
        settings: Settings,
        write_results: Callable[[], ResultSummary],
    ) -> None:
        self.summary: ResultSummary | None = None  # set by the command "finish"
        self._labeler = labeler
        self._store = labeler.recogniser.store
        self._frames = FrameCache(recording)
        self._editor = AnnotationEditor(labeler, self._frames, settings)
        self._write_results = write_results
        self._lock = threading.Lock()
        self._revision = secrets.token_hex(8)  # random, so that a page from an earlier run cannot match
        self._prompt_id = 0
        self._prompted: FrameMask | None = None

    def get_overview(self) -> dict[str, Any]:
        with self._lock:
            tracklets = self._labeler.tracklets.values()
            labeled_count = sum(tracklet.frame_count for tracklet in tracklets if tracklet.known_class)
            last_indices = (tracklet.last_frame_index for tracklet in tracklets)
            first_lessons = {known: key for key, known in reversed(self._store.get_lessons().items())}
            return {
                "revision": self._revision,
                "last_frame_index": max([0, self._frames.recording.frame_count - 1, *last_indices]),
                "labeled_percent": 100 * labeled_count // max(1, sum(tracklet.frame_count for tracklet in tracklets)),
                "question_ids": [tracklet.id for tracklet, _ in self._labeler.list_questions()],
                "tracklets": [describe_tracklet(tracklet) for tracklet in tracklets],
                "classes": [known._asdict() | {"version": first_lessons[known]} for known in sorted(first_lessons)],
                "undo_summary": self._labeler.history.get_undo_summary(),
            }

    def render_frame(self, selection: Selection) -> tuple[bytes, dict[str, Any]]:
        """Return the JPEG of `selection`, and metadata that says what it shows."""
        with self._lock:
            try:
                image = self._frames.read_frame(selection.frame_index).image
                prompted = self._require_prompted(selection) if selection.prompt_id else None
            except SalsError as error:
                placeholder = encode_jpeg(np.zeros(PLACEHOLDER_SHAPE, np.uint8))
                return placeholder, {"tracklet_ids": [], "is_highlighted": False, "error": str(error)}
            detections = self._labeler.database.get_detections(selection.frame_index)
            tracklet_ids = list(detections)
            selected = detections.pop(selection.tracklet_id, None)
            objects = list_objects(self._labeler, detections.values())
        mask = prompted.mask if prompted else selected[1] if selected else None
        jpeg = encode_jpeg(draw_labels(image, objects, highlighted_mask=mask))
        return jpeg, {"tracklet_ids": tracklet_ids, "is_highlighted": mask is not None}

    def render_thumbnail(self, kind: str, entry_id: int) -> bytes:
        """`kind` is "class" or "tracklet"."""
        with self._lock:
            if kind == "class":
                return self._store.get_thumbnail(entry_id)
            return encode_jpeg(draw_thumbnail(self._labeler, entry_id))

    def run_command(self, command: Command) -> dict[str, Any]:
        with self._lock:
            if self.summary or command.selection.revision != self._revision:
                raise SalsError("the annotation has changed since this page showed it; check the image and try again")
            if command.action == "prompt":
                return self._run_prompt(command)
            try:
                return self._dispatch_command(command)
            finally:
                self._revision = secrets.token_hex(8)

    def _dispatch_command(self, command: Command) -> dict[str, Any]:
        selection = command.selection
        reply: dict[str, Any] = {"tracklet_id": selection.tracklet_id}
        match command.action:
            case "finish":
                self.summary = self._write_results()
                return self.summary._asdict()
            case "undo":
                return {"message": f"Undone: {self._labeler.history.undo_action()}."}
            case "save":
                reply |= self._save_selection(command)
            case "dismiss":
                self._labeler.dismiss_tracklet(selection.tracklet_id)
                reply["message"] = f"Object {selection.tracklet_id} stays unlabelled."
            case "remove_mask":
                self._editor.remove_mask(selection.tracklet_id, selection.frame_index)
                reply["message"] = f"Removed the mask in frame {selection.frame_index}."
            case "rename" | "merge" | "forget":
                reply["message"] = self._edit_class(command)
        self._labeler.load_tracklets()
        return reply

    def _run_prompt(self, command: Command) -> dict[str, Any]:
        frame_index = command.selection.frame_index
        scale = max(1, max(self._frames.read_frame(frame_index).image.shape[:2]) / MAX_FRAME_SIDE)
        x, y, *corner = (value * scale for value in command.coordinates)
        prompt = Prompt(box=(x, y, *corner)) if corner else Prompt(points=((x, y),))
        self._prompted = self._editor.segment_prompt(frame_index, prompt)
        self._prompt_id += 1
        return {
            "prompt_id": self._prompt_id,
            "duplicate_id": self._editor.find_duplicate(frame_index, self._prompted.mask) or 0,
            "overlapping_ids": self._editor.list_overlapping_tracklets(frame_index, self._prompted.mask),
        }

    def _save_selection(self, command: Command) -> dict[str, Any]:
        selection = command.selection
        tracklet_id = selection.tracklet_id
        if not selection.prompt_id:
            self._editor.label_tracklet(tracklet_id, selection.frame_index, command.name)
            return {"message": f"Named object {tracklet_id} '{self._store.require_class(command.name).name}'."}
        prompted = self._require_prompted(selection)
        if tracklet_id:
            count = self._editor.replace_masks(tracklet_id, prompted, command.name, command.following_count)
            return {"message": f"Replaced the mask of object {tracklet_id} in {format_frame_count(count)}."}
        tracklet_id = self._editor.add_tracklet(prompted, command.name, command.following_count)
        frames = format_frame_count(self._labeler.tracklets[tracklet_id].frame_count)
        name = self._store.require_class(command.name).name
        return {"message": f"Added '{name}' in {frames}.", "tracklet_id": tracklet_id}

    def _edit_class(self, command: Command) -> str:
        known = self._store.require_class(command.name)
        existing = self._store.find_class(command.new_name) if command.action == "rename" else None
        if existing and existing != known:
            raise SalsError(f"the class '{existing.name}' exists; use Merge to combine the two")
        with self._labeler.history.record_action(f"{command.action} '{known.name}'"):
            is_forgotten = command.action == "forget"
            summary = (
                self._store.forget(known.name) if is_forgotten else self._store.rename(known.name, command.new_name)
            )
        return f"{summary[0].upper()}{summary[1:]}."

    def _require_prompted(self, selection: Selection) -> FrameMask:
        prompted = self._prompted
        if not prompted or (selection.prompt_id, selection.frame_index) != (self._prompt_id, prompted.frame_index):
            raise SalsError("a newer prompt has replaced this mask; select the object again")
        return prompted


def describe_tracklet(tracklet: Tracklet) -> dict[str, Any]:
    return {
        "id": tracklet.id,
        "name": tracklet.known_class.name if tracklet.known_class else "",
        "first_frame_index": tracklet.first_frame_index,
        "last_frame_index": tracklet.last_frame_index,
        "key_frame_index": tracklet.key_frame_index,
        "version": zlib.crc32(tracklet.feature.tobytes()),  # changes with the thumbnail
    }


def format_frame_count(count: int) -> str:
    return "1 frame" if count == 1 else f"{count} frames"
