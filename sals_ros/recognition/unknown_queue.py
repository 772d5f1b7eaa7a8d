"""The bounded queue of unknown objects. It is updated in memory, and `flush` writes it to the class store's file."""

import logging
import threading
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.recognition.crop_codec import decode_crop, encode_stored_crop
from sals_ros.recognition.features import compute_descriptors, get_same_object_threshold
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.snapshot import ClassifierSnapshot
from sals_ros.recognition.storage.unknown_store import UnknownRecord, UnknownStore, UnknownViewRecord
from sals_ros.recognition.thumbnails import encode_thumbnail
from sals_ros.recognition.views import (
    DUPLICATE_VIEW_COSINE,
    View,
    compute_similarities,
    find_medoid,
    pack_features,
    select_lesson_views,
    unpack_features,
)

logger = logging.getLogger(__name__)
MAX_ENTRY_VIEWS = 16
GROUPING_MARGIN = 0.1  # added to the same-object threshold, since grouping two objects would mislabel one of them
MAX_CROP_SIDE = 280  # pixels


class PendingUnknown(NamedTuple):
    id: int
    sightings: int
    thumbnail: bytes  # JPEG


class UnknownEntry:
    def __init__(self, unknown_id: int, record: UnknownRecord, views: list[View]) -> None:
        self.id = unknown_id
        self.record = record
        self.set_views(views)

    def set_views(self, views: list[View]) -> None:
        self.views = views
        self.medoid = find_medoid(views)
        self.thumbnail = encode_thumbnail(self.medoid)
        self._classified_revision: int | None = None
        self._is_recognized = False

    def is_known(self, snapshot: ClassifierSnapshot) -> bool:
        """Return whether `snapshot` contains the entry's lesson or recognises its medoid."""
        if self.record.lesson_id in snapshot.lessons:
            return True
        if self._classified_revision != snapshot.revision:
            self._is_recognized = snapshot.is_recognized(self.medoid)
            self._classified_revision = snapshot.revision
        return self._is_recognized


class StoredEntry(NamedTuple):
    """The state of an entry in the file."""

    row_id: int
    record: UnknownRecord
    view_count: int


class UnknownQueue:
    """Labelled, dismissed and recognised entries are hidden, not deleted, so that an undo restores them.

    Only the constructor, `refresh`, `flush`, `try_flush` and `dismiss` access the file or wait for it.
    """

    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._backbone = recogniser.learner.backbone
        self._store = UnknownStore(recogniser.store.database)
        self._lock = threading.RLock()  # guards `_entries` and `_next_id`; never held during file access
        self._flush_lock = threading.RLock()  # guards `_stored`; acquired before `_lock`
        self._entries: dict[int, UnknownEntry] = {}
        self._stored: dict[int, StoredEntry] = {}
        self._has_warned = False
        self._next_id = self._store.read_next_id()
        for row_id, record in self._store.read_records().items():
            if views := self._decode_views(self._store.read_views(row_id)):  # empty if all are damaged
                self._entries[row_id] = UnknownEntry(row_id, record, views)
                self._stored[row_id] = StoredEntry(row_id, record, len(views))

    def get_pending(self) -> list[PendingUnknown]:
        with self._lock:
            entries = filter(self._is_entry_pending, self._entries.values())
            return [PendingUnknown(entry.id, entry.record.sightings, entry.thumbnail) for entry in entries]

    def is_pending(self, unknown_id: int) -> bool:
        with self._lock:
            return unknown_id in self._entries and self._is_entry_pending(self._entries[unknown_id])

    def is_unresolved(self, unknown_id: int) -> bool:
        """Return whether the entry is pending or dismissed, so that its object needs no other entry."""
        with self._lock:
            return unknown_id in self._entries and not self._entries[unknown_id].is_known(self._recogniser.snapshot)

    def add_view(self, view: View, unknown_id: int = 0) -> int:
        """Add `view` to the entry `unknown_id` if that is unresolved, or else as a new sighting. Return the id."""
        with self._lock:
            if self.is_unresolved(unknown_id):
                self._append_view(self._entries[unknown_id], view)
                return unknown_id
            sequence_number = 1 + max((entry.record.seen for entry in self._entries.values()), default=0)
            if entry := self._find_matching_entry(view):
                entry.record = entry.record._replace(sightings=entry.record.sightings + 1, seen=sequence_number)
                self._append_view(entry, view)
                return entry.id
            self._evict_entries()
            entry = UnknownEntry(self._next_id, UnknownRecord(1, sequence_number), [view._replace(recording=1)])
            self._entries[entry.id] = entry
            self._next_id += 1
            return entry.id

    def add_region(self, image: np.ndarray, mask: Mask) -> int:
        """Add an unknown region of the dense labels as a new sighting. Return the id of its entry."""
        min_lesson_id = 1 + max(self._recogniser.snapshot.lessons, default=0)
        return self.add_view(self._recogniser.learner.embed_region(image, mask)._replace(min_lesson_id=min_lesson_id))

    def select_views(self, unknown_id: int) -> list[View]:
        """Return the views for a lesson: the one in the thumbnail, then those that closely match it."""
        with self._lock:
            entry = self._require_pending(unknown_id)
            return select_lesson_views(entry.medoid, entry.views)

    def set_lesson(self, unknown_id: int, lesson_id: int) -> None:
        """Hide the entry, if it exists, for as long as the lesson `lesson_id` does."""
        with self._lock:
            if entry := self._entries.get(unknown_id):
                entry.record = entry.record._replace(lesson_id=lesson_id)

    def dismiss(self, unknown_id: int) -> None:
        """Hide the entry, as one undo step of the store. If the write fails, raise and leave the entry pending."""
        with self._flush_lock:
            with self._lock:
                entry = self._require_pending(unknown_id)
            if unknown_id not in self._stored:
                self._write_entry(unknown_id, entry.record, entry.views)
            self._store.dismiss_record(self._stored[unknown_id].row_id)
            self.refresh()

    def refresh(self) -> None:
        """Load the changes that actions, undo and redo have made to the entries in the file."""
        with self._flush_lock:
            dismissals = self._store.read_dismissals()
            with self._lock:
                for unknown_id, stored in self._stored.items():
                    if stored.row_id not in dismissals:  # deleted with the forgotten lesson that labelled it
                        self._entries.pop(unknown_id, None)
                    elif entry := self._entries.get(unknown_id):
                        entry.record = entry.record._replace(dismissed=dismissals[stored.row_id])

    def flush(self) -> None:
        """Write all changes to the file. After an error, the next call writes the remaining ones."""
        with self._flush_lock:
            self.refresh()
            with self._lock:
                states = {entry.id: (entry.record, entry.views) for entry in self._entries.values()}
            for unknown_id in self._stored.keys() - states.keys():
                self._store.delete_record(self._stored[unknown_id].row_id)
                del self._stored[unknown_id]
            for unknown_id, (record, views) in states.items():
                self._write_entry(unknown_id, record, views)

    def try_flush(self) -> None:
        """Call `flush` and log its first failure, since a full disk must not stop recognition."""
        try:
            self.flush()
        except SalsError as error:
            if not self._has_warned:
                logger.warning("Unknowns are queued in memory only: %s", error)
            self._has_warned = True

    def _write_entry(self, unknown_id: int, record: UnknownRecord, views: list[View]) -> None:
        if (stored := self._stored.get(unknown_id)) is None:
            row_id = self._store.insert_record(unknown_id, record, self._encode_views(views))
        else:
            row_id = stored.row_id
            new_views = views[stored.view_count :]
            if new_views or record != stored.record:
                self._store.update_record(row_id, record, self._encode_views(new_views))
        self._stored[unknown_id] = StoredEntry(row_id, record, len(views))

    def _append_view(self, entry: UnknownEntry, view: View) -> None:
        if len(entry.views) >= MAX_ENTRY_VIEWS or not self._is_entry_pending(entry):
            return
        if compute_similarities(entry.views, view).max() < DUPLICATE_VIEW_COSINE:
            entry.set_views([*entry.views, view._replace(recording=entry.record.sightings)])

    def _require_pending(self, unknown_id: int) -> UnknownEntry:
        if not self.is_pending(unknown_id):
            pending_ids = ", ".join(str(unknown.id) for unknown in self.get_pending()) or "none"
            raise SalsError(f"no unknown {unknown_id} is pending; pending ids: {pending_ids}")
        return self._entries[unknown_id]

    def _is_entry_pending(self, entry: UnknownEntry) -> bool:
        return not entry.record.dismissed and not entry.is_known(self._recogniser.snapshot)

    def _find_matching_entry(self, view: View) -> UnknownEntry | None:
        snapshot = self._recogniser.snapshot
        descriptor = compute_descriptors(view.feature)
        best_entry = None
        best_margin = GROUPING_MARGIN
        for entry in self._entries.values():
            feature = entry.medoid.feature
            margin = compute_descriptors(feature) @ descriptor - get_same_object_threshold(feature)
            if margin > best_margin and not entry.is_known(snapshot):
                best_entry = entry
                best_margin = margin
        return best_entry

    def _evict_entries(self) -> None:
        """Evict the least recently seen entries before an insertion. Pending and hidden ones have separate limits."""
        limit = self._recogniser.settings.max_unknowns
        entries = sorted(self._entries.values(), key=lambda entry: -entry.record.seen)
        pending = [entry for entry in entries if self._is_entry_pending(entry)]
        hidden = [entry for entry in entries if entry not in pending]
        for entry in [*pending[limit - 1 :], *hidden[limit:]]:
            del self._entries[entry.id]

    def _encode_views(self, views: Iterable[View]) -> list[UnknownViewRecord]:
        signature = self._backbone.signature
        return [
            UnknownViewRecord(
                view.recording,
                signature,
                pack_features(view),
                encode_stored_crop(view.crop, MAX_CROP_SIDE),
                view.region,
                view.min_lesson_id,
            )
            for view in views
        ]

    def _decode_views(self, records: Iterable[UnknownViewRecord]) -> list[View]:
        views = []
        for record in records:
            crop = decode_crop(record.crop)
            if record.signature == self._backbone.signature:
                view = View(crop, **unpack_features(record.feature, self._backbone.read_feature_length()))
            else:
                view = self._recogniser.learner.embed_crop(crop)
            views.append(
                view._replace(recording=record.recording, region=record.region, min_lesson_id=record.min_lesson_id)
            )
        return views
