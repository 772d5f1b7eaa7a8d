"""The tables of the unknown queue."""

from collections.abc import Iterable
from typing import NamedTuple

from sals_ros.core.region import Region
from sals_ros.recognition.storage.database import Database
from sals_ros.recognition.storage.schema import REGION_FORMAT


class UnknownRecord(NamedTuple):
    """A row of table `unknowns`, without its id."""

    sightings: int
    seen: int  # sequence number of the last sighting
    dismissed: bool = False
    lesson_id: int = 0  # of the lesson that labelled it, or 0


class UnknownViewRecord(NamedTuple):
    recording: int
    signature: str  # of the backbone that computed `feature`
    feature: bytes  # float32
    crop: bytes  # JPEG
    region: Region | None = None
    min_lesson_id: int = 0  # as in `View`


class UnknownStore:
    """Reads omit damaged rows. Each write is one transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def read_records(self) -> dict[int, UnknownRecord]:
        rows = self._database.select_intact("unknowns", ", ".join(["id", *UnknownRecord._fields]), "1")
        return {row[0]: UnknownRecord(*row[1:]) for row in rows}

    def read_views(self, row_id: int) -> list[UnknownViewRecord]:
        fields = "id, recording, signature, feature, crop"
        rows = self._database.select_intact("unknown_views", fields, "unknown_id = ?", row_id)
        return [self._attach_region(view_id, UnknownViewRecord(*values)) for view_id, *values in rows]

    def _attach_region(self, view_id: int, view: UnknownViewRecord) -> UnknownViewRecord:
        if self._database.get_format() < REGION_FORMAT:
            return view
        rows = self._database.select_intact("unknown_regions", "image, mask, min_lesson_id", "view_id = ?", view_id)
        return view._replace(region=Region(*rows[0][:2]), min_lesson_id=rows[0][2]) if rows else view

    def read_dismissals(self) -> dict[int, bool]:
        """Return whether each entry is dismissed, by row id."""
        return {row_id: bool(value) for row_id, value in self._database.query("SELECT id, dismissed FROM unknowns")}

    def read_next_id(self) -> int:
        """Return the lowest id above all that were ever used."""
        return 1 + (self._database.query_scalar("SELECT seq FROM sqlite_sequence WHERE name = 'unknowns'") or 0)

    def insert_record(self, preferred_id: int, record: UnknownRecord, views: Iterable[UnknownViewRecord]) -> int:
        """Insert an entry and return its row id, which is `preferred_id` unless another process has used that."""
        with self._database.transaction():
            row_id = max(preferred_id, self.read_next_id())
            self._database.insert("unknowns", id=row_id, **record._asdict())
            self._insert_views(row_id, views)
        return row_id

    def update_record(self, row_id: int, record: UnknownRecord, new_views: Iterable[UnknownViewRecord]) -> None:
        """Write all fields but `dismissed`, which only `dismiss_record`, undo and redo change."""
        sql = "UPDATE unknowns SET sightings = ?, seen = ?, lesson_id = ? WHERE id = ?"
        with self._database.transaction():
            self._database.query(sql, record.sightings, record.seen, record.lesson_id, row_id)
            self._insert_views(row_id, new_views)

    def dismiss_record(self, row_id: int) -> None:
        """Set `dismissed`, as one undo step."""
        with self._database.record_action("dismissed an unknown object"):
            self._database.update_row("unknowns", row_id, dismissed=True)

    def delete_record(self, row_id: int) -> None:
        self._database.query("DELETE FROM unknowns WHERE id = ?", row_id)

    def _insert_views(self, row_id: int, views: Iterable[UnknownViewRecord]) -> None:
        for view in views:
            view_id = self._database.insert(
                "unknown_views",
                unknown_id=row_id,
                recording=view.recording,
                signature=view.signature,
                feature=view.feature,
                crop=view.crop,
            )
            if view.region:
                self._database.insert(
                    "unknown_regions", view_id=view_id, min_lesson_id=view.min_lesson_id, **view.region._asdict()
                )
