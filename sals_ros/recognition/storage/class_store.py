"""Persistent classes, stored as the crops and regions of their lessons and rejections."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from safetensors.numpy import load, save

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.core.region import Region
from sals_ros.recognition.classifiers.column import Column
from sals_ros.recognition.storage.database import DamagedStoreError, Database
from sals_ros.recognition.storage.schema import CHECKSUM_FORMAT, REGION_FORMAT

AVOID_GAIT = "avoid"
CONCURRENT_CHANGE_MESSAGE = "another process changed the classes concurrently; try again"
LIVE_LESSONS = "lessons JOIN classes ON classes.id = class_id WHERE live"


class KnownClass(NamedTuple):
    id: int  # never reused
    name: str


class StoredView(NamedTuple):
    recording: int
    crop: bytes  # JPEG
    region: Region | None = None  # the frame and mask that the crop was cut from


@dataclass(frozen=True)
class Lesson:
    name: str
    views: Sequence[StoredView]  # the most representative first
    digest: str = ""  # identifies a lesson across stores; computed from the views if empty
    gait: str = ""  # for the lesson's class; empty leaves the class's gait unchanged
    columns: Mapping[str, Column] = field(default_factory=dict)  # from an archive, by signature
    merged_names: Sequence[str] = ()  # of the classes that were merged into its class
    rejections: Sequence[Sequence[StoredView]] = ()  # of its class, from an archive


def compute_digest(views: Sequence[StoredView]) -> str:
    """Include the regions, since different masks of one image can have the same crop."""
    return hashlib.sha256(b"".join(part for view in views for part in (view.crop, *(view.region or ())))).hexdigest()


class ClassStore:
    """The store needs no model. Its columns are a cache, since they can be retrained from the crops."""

    def __init__(self, path: Path) -> None:
        self.database = Database(path)

    def get_revision(self) -> int:
        """Return a counter that every change to the classes increments, in any process."""
        return self.database.query_scalar("SELECT number FROM revision")

    def get_lessons(self) -> dict[int, KnownClass]:
        """Return each lesson's class by lesson id, oldest first."""
        rows = self.database.select_verified("lessons", "id, class_id, live")
        names = dict(self.database.select_verified("classes", "id, name"))
        return {lesson_id: KnownClass(class_id, names[class_id]) for lesson_id, class_id, live in rows if live}

    def get_classes(self) -> list[KnownClass]:
        return sorted(set(self.get_lessons().values()))

    def get_gaits(self) -> dict[int, str]:
        """Return the gaits that operators set, by class id."""
        if self.database.get_format() < 2:
            return {}
        return {class_id: gait for class_id, gait in self.database.select_verified("classes", "id, gait") if gait}

    def get_merged_names(self) -> dict[int, list[str]]:
        """Return the names of the classes that were merged into each class, by class id."""
        if self.database.get_format() < CHECKSUM_FORMAT:
            return {}
        rows = self.database.select_verified("classes", "id, merged_names")
        return {class_id: names.split("\n") for class_id, names in rows if names}

    def get_mask_ids(self) -> dict[int, int]:
        """Return each class's value in class masks, by class id. A class is absent while the table is full."""
        class_ids = {known.id for known in self.get_classes()}
        if self.database.get_format() < CHECKSUM_FORMAT:
            return {class_id: class_id for class_id in class_ids if class_id < UNLABELED}
        rows = self.database.select_verified("mask_ids", "class_id, id")
        return {class_id: mask_id for class_id, mask_id in rows if class_id in class_ids}

    def get_thumbnail(self, class_id: int) -> bytes:
        """Return the most representative crop of the class's first lesson, as JPEG."""
        sql = "SELECT min(views.id) FROM views JOIN lessons ON lessons.id = lesson_id WHERE class_id = ?"
        condition = f"id = ({sql} AND lessons.live AND views.live)"
        if not (rows := self.database.select_verified("views", "crop", condition, class_id)):
            raise SalsError(f"there is no class {class_id}")
        return rows[0][0]

    def get_first_view(self, lesson_id: int) -> StoredView:
        """Return the lesson's most representative view."""
        self.require_lesson_class(lesson_id)
        return self.get_lesson(lesson_id).views[0]

    def find_class(self, name: str) -> KnownClass | None:
        rows = self.database.query(
            f"SELECT class_id, name FROM {LIVE_LESSONS} AND key = ?", get_name_key(normalize_name(name))
        )
        return KnownClass(*rows[0]) if rows else None

    def require_class(self, name: str) -> KnownClass:
        if (known := self.find_class(name)) is None:
            raise SalsError(f"there is no class '{normalize_name(name)}'; `sals classes list` lists the classes")
        return known

    def get_lesson(self, lesson_id: int) -> Lesson:
        sql = f"SELECT name, digest FROM {LIVE_LESSONS} AND lessons.id = ?"
        if not (rows := self.database.query(sql, lesson_id)):
            raise SalsError(CONCURRENT_CHANGE_MESSAGE)
        name, digest = rows[0]
        try:
            views = self.database.select_verified("views", "id, recording, crop", "lesson_id = ? AND live", lesson_id)
            regions = self._get_regions(lesson_id)
        except DamagedStoreError as error:
            raise DamagedStoreError(
                f"an image of class '{name}' in {self.database.path} is damaged; "
                "restore a copy, or forget the class and teach it again"
            ) from error
        stored_views = [StoredView(recording, crop, regions.get(view_id)) for view_id, recording, crop in views]
        return Lesson(name, stored_views, digest)

    def _get_regions(self, lesson_id: int) -> dict[int, Region]:
        """Return the lesson's regions by view id."""
        if self.database.get_format() < REGION_FORMAT:
            return {}
        condition = "view_id IN (SELECT id FROM views WHERE lesson_id = ? AND live)"
        rows = self.database.select_verified("regions", "view_id, image, mask", condition, lesson_id)
        return {view_id: Region(image, mask) for view_id, image, mask in rows}

    def plan_import(self, lessons: Sequence[Lesson]) -> tuple[list[Lesson], list[Lesson]]:
        """Split an archive's `lessons` into new ones and stored ones, each under its class's name in this store.

        Lessons are matched by digest, so a rename or merge since an earlier import stays in effect.
        """
        names_by_digest: dict[str, list[str]] = {}
        for digest, name in self.database.query(f"SELECT digest, name FROM {LIVE_LESSONS} ORDER BY lessons.id"):
            names_by_digest.setdefault(digest, []).append(name)
        matches: dict[int, str] = {}
        for requires_same_name in (True, False):  # the same images may have been taught under two names
            for index, lesson in enumerate(lessons):
                names = names_by_digest.get(lesson.digest, [])
                candidates = [
                    name for name in names if not requires_same_name or get_name_key(name) == get_name_key(lesson.name)
                ]
                if candidates and index not in matches:
                    matches[index] = candidates[0]
                    names.remove(candidates[0])
        local_names = {get_name_key(lessons[index].name): name for index, name in matches.items()}
        new_lessons = [
            replace(lesson, name=local_names.get(get_name_key(lesson.name), lesson.name))
            for index, lesson in enumerate(lessons)
            if index not in matches
        ]
        return new_lessons, [replace(lessons[index], name=name) for index, name in matches.items()]

    def add_lessons(
        self,
        summary: str,
        lessons: Sequence[tuple[Lesson, Column]],
        signature: str,
        max_views: int,
        imported: Sequence[Lesson] = (),
        retracted_ids: Sequence[int] = (),
    ) -> list[int]:
        """Store `lessons` atomically and return their ids.

        `imported` lists every lesson of an archive. Their gaits are combined with the stored ones, as in a merge.
        `retracted_ids` are the rejections that `lessons` contradict.
        """
        database = self.database
        lesson_ids = []
        with database.record_action(summary):
            for lesson in imported:
                if known := self.find_class(lesson.name):
                    database.update_row("classes", known.id, **self.get_merge_changes(known, lesson))
            for lesson, column in lessons:
                name = normalize_name(lesson.name)
                known = self.find_class(name)
                class_id = self._find_or_insert_class(name)
                digest = lesson.digest or compute_digest(lesson.views)
                lesson_id = database.insert("lessons", class_id=class_id, digest=digest, live=0)
                lesson_ids.append(lesson_id)
                database.update_row("lessons", lesson_id, live=1)
                if lesson.gait and not (known and imported):
                    database.update_row("classes", class_id, gait=normalize_name(lesson.gait))
                if imported:
                    changes = self.get_merge_changes(KnownClass(class_id, name), lesson)
                    database.update_row("classes", class_id, **changes)
                for view in lesson.views:
                    self._insert_view(lesson_id, view)
                self.save_column(lesson_id, signature, column)
                self._limit_views(class_id, max_views)
            for rejection_id in retracted_ids:
                database.update_row("rejections", rejection_id, live=0)
            for lesson in imported:
                for views in lesson.rejections:
                    self._insert_rejection(self.require_class(lesson.name), views)
        return lesson_ids

    def _insert_view(self, lesson_id: int, view: StoredView) -> None:
        view_id = self.database.insert("views", lesson_id=lesson_id, recording=view.recording, live=1, crop=view.crop)
        if view.region:
            self.database.insert("regions", view_id=view_id, **view.region._asdict())

    def get_rejections(self) -> dict[int, int]:
        """Return each rejection's class id by rejection id, oldest first. A rejection shows what its class is not."""
        if self.database.get_format() < REGION_FORMAT:
            return {}
        rows = self.database.select_verified("rejections", "id, class_id, live")
        return {rejection_id: class_id for rejection_id, class_id, live in rows if live}

    def get_rejection(self, rejection_id: int) -> Sequence[StoredView]:
        fields = "recording, crop, image, mask"
        if not (rows := self.database.select_verified("rejection_views", fields, "rejection_id = ?", rejection_id)):
            raise SalsError(CONCURRENT_CHANGE_MESSAGE)
        return [StoredView(recording, crop, image and Region(image, mask)) for recording, crop, image, mask in rows]

    def find_rejection(self, known: KnownClass, views: Sequence[StoredView]) -> int | None:
        """Return the id of the class's rejection that has exactly `views`."""
        if self.database.get_format() < REGION_FORMAT:
            return None
        sql = "SELECT id FROM rejections WHERE class_id = ? AND digest = ? AND live"
        return self.database.query_scalar(sql, known.id, compute_digest(views))

    def add_rejection(self, known: KnownClass, views: Sequence[StoredView]) -> int:
        """Record that `views` do not show the class `known`, as one undo step. Return the rejection's id."""
        with self.database.record_action(f"rejected an example of '{known.name}'"):
            if self.find_class(known.name) != known:
                raise SalsError(CONCURRENT_CHANGE_MESSAGE)
            return self._insert_rejection(known, views)

    def _insert_rejection(self, known: KnownClass, views: Sequence[StoredView]) -> int:
        """Return the id of the new rejection, or of an identical one."""
        database = self.database
        if existing_id := self.find_rejection(known, views):
            return existing_id
        rejection_id = database.insert("rejections", class_id=known.id, digest=compute_digest(views), live=0)
        database.update_row("rejections", rejection_id, live=1)
        for recording, crop, region in views:
            region_fields = region._asdict() if region else {}
            database.insert(
                "rejection_views", rejection_id=rejection_id, recording=recording, crop=crop, **region_fields
            )
        return rejection_id

    def get_merge_changes(self, target: KnownClass, source: Lesson) -> dict[str, str]:
        """Return the fields of `target` that must change to keep the prohibitions of `source`'s class."""
        ((gait, stored_names),) = self.database.select_verified("classes", "gait, merged_names", "id = ?", target.id)
        changes = {}
        if source.gait and get_name_key(gait) not in (get_name_key(source.gait), AVOID_GAIT):
            # Only the terrain table says whether any other gait is walkable.
            if get_name_key(source.gait) != AVOID_GAIT:
                raise SalsError(
                    f"cannot combine '{source.name}' (gait {source.gait}) with the stored class '{target.name}' (gait "
                    f"{gait or 'from the terrain table'}): either gait may forbid walking; "
                    "give both the same gait first"
                )
            changes["gait"] = source.gait
        merged_names = "\n".join(sorted({*stored_names.splitlines(), *source.merged_names}))
        if merged_names != stored_names:
            changes["merged_names"] = merged_names
        return changes

    def _limit_views(self, class_id: int, max_views: int) -> None:
        """Remove the least representative crops evenly across the class's lessons. Each lesson keeps at least one."""
        ranked_views = self.database.query(
            "SELECT views.id, row_number() OVER (PARTITION BY lesson_id ORDER BY views.id) AS view_rank FROM views "
            "JOIN lessons ON lessons.id = lesson_id WHERE class_id = ? AND lessons.live AND views.live "
            "ORDER BY view_rank, lesson_id DESC",
            class_id,
        )
        for view_id, view_rank in ranked_views[max_views:]:
            if view_rank > 1:
                self.database.update_row("views", view_id, live=0)

    def rename(self, name: str, new_name: str) -> str:
        """Rename the class `name`, or merge it into an existing class `new_name`. Return a summary."""
        return self.edit_class(name, new_name, allow_merge=True)

    def set_gait(self, name: str, gait: str) -> str:
        return self.edit_class(name, gait=gait)

    def edit_class(
        self, name: str, new_name: str | None = None, gait: str | None = None, allow_merge: bool = False
    ) -> str:
        """Set the gait and the name of the class `name` as one undo step, and return a summary. None keeps a value."""
        current = self.require_class(name)
        new_name = None if new_name is None else normalize_name(new_name)
        gait = gait and normalize_name(gait)
        existing = self.find_class(new_name or name)
        target = existing if existing != current else None
        if target and not allow_merge:
            raise SalsError(f"the class '{target.name}' exists already; merge the two classes or choose another name")
        summaries = []
        if gait is not None:
            summaries.append(f"set the gait of '{current.name}' to {gait or 'that of the terrain table'}")
        if target:
            summaries.append(f"merged '{current.name}' into '{target.name}'")
        elif new_name:
            summaries.append(f"renamed '{current.name}' to '{new_name}'")
        if not (summary := " and ".join(summaries)):
            return f"'{current.name}' is unchanged"
        with self.database.record_action(summary):
            if (self.find_class(name), self.find_class(new_name or name)) != (current, existing):
                raise SalsError(CONCURRENT_CHANGE_MESSAGE)
            if gait is not None:
                self.database.update_row("classes", current.id, gait=gait)
            if target:
                merged_names = [current.name, *self.get_merged_names().get(current.id, [])]
                source = Lesson(current.name, [], gait=self.get_gaits().get(current.id, ""), merged_names=merged_names)
                self.database.update_row("classes", target.id, **self.get_merge_changes(target, source))
                self._update_class_rows(current, class_id=target.id)
            elif new_name:
                self.database.update_row("classes", current.id, name=new_name, key=get_name_key(new_name))
        return summary

    def forget(self, name: str) -> str:
        known = self.require_class(name)
        summary = f"forgot '{known.name}'"
        with self.database.record_action(summary):
            self._update_class_rows(known, live=0)
        return summary

    def remove_lesson(self, lesson_id: int) -> str:
        known = self.require_lesson_class(lesson_id)
        summary = f"removed a lesson of '{known.name}'"
        with self.database.record_action(summary):
            self._detach_lesson(lesson_id, known, live=0)
        return summary

    def move_lesson(self, lesson_id: int, name: str) -> str:
        """Assign the lesson to the class `name`, which is created without a gait if necessary. Return a summary."""
        known = self.require_lesson_class(lesson_id)
        target = self.find_class(name)
        if target == known:
            raise SalsError(f"the lesson belongs to '{known.name}' already")
        summary = f"moved a lesson from '{known.name}' to '{target.name if target else normalize_name(name)}'"
        with self.database.record_action(summary):
            self._detach_lesson(lesson_id, known, class_id=self._find_or_insert_class(name))
        return summary

    def require_lesson_class(self, lesson_id: int) -> KnownClass:
        if (known := self.get_lessons().get(lesson_id)) is None:
            raise SalsError(f"there is no lesson {lesson_id}")
        return known

    def undo(self, expected_id: int | None = None) -> str:
        return f"took back: {self.database.step_history(False, expected_id)}"

    def redo(self, expected_id: int | None = None) -> str:
        return f"restored: {self.database.step_history(True, expected_id)}"

    def _find_or_insert_class(self, name: str) -> int:
        known = self.find_class(name := normalize_name(name))
        return known.id if known else self.database.insert("classes", name=name, key=get_name_key(name))

    def _detach_lesson(self, lesson_id: int, known: KnownClass, **fields: int) -> None:
        """Set `fields` of a lesson of `known`. A class that loses its last lesson also loses its rejections."""
        if self.require_lesson_class(lesson_id) != known:
            raise SalsError(CONCURRENT_CHANGE_MESSAGE)
        self.database.update_row("lessons", lesson_id, **fields)
        if not self.find_class(known.name):
            self._update_class_rows(known, live=0)

    def _update_class_rows(self, known: KnownClass, **fields: int) -> None:
        for table in ("lessons", "rejections"):
            for (row_id,) in self.database.query(f"SELECT id FROM {table} WHERE class_id = ? AND live", known.id):
                self.database.update_row(table, row_id, **fields)

    def get_columns(self, lesson_id: int) -> dict[str, Column]:
        """Return the lesson's columns by signature. A damaged one is omitted, so that the caller retrains it."""
        rows = self.database.select_intact("columns", "signature, weights, low, high", "lesson_id = ?", lesson_id)
        return {signature: Column(load(weights), low, high) for signature, weights, low, high in rows}

    def save_column(self, lesson_id: int, signature: str, column: Column) -> None:
        values = (lesson_id, signature, column.low, column.high, save(column.weights))
        sql = "INSERT OR IGNORE INTO columns (lesson_id, signature, low, high, weights) VALUES (?, ?, ?, ?, ?)"
        self.database.query(sql, *values)
