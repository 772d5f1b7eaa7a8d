"""Assigning classes to tracklets, and selecting the tracklets to ask the user about."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sals_ros.annotation.history import ActionHistory
from sals_ros.annotation.storage.database import AnnotationDatabase, TaughtLesson
from sals_ros.annotation.storage.migration import migrate_database
from sals_ros.core.class_names import get_name_key, normalize_name
from sals_ros.core.errors import SalsError
from sals_ros.core.mask import Mask
from sals_ros.io.frame_ranges import UNKNOWN
from sals_ros.recognition.features import compute_descriptors, get_same_object_threshold
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.class_store import KnownClass
from sals_ros.recognition.unknown_queue import GROUPING_MARGIN
from sals_ros.recognition.views import View, find_medoid, select_lesson_views

MIN_QUESTION_FRAMES = 5  # a shorter tracklet is labelled only if it is recognized
MIN_CONFIDENT_FRACTION = 0.6  # of a tracklet's views must be confident of one class, and none may predict another
MIN_CONFIDENT_SCORE = 0.02  # the labels train other models, so a question costs less than a wrong label
MAX_QUESTIONS = 200  # at a time


@dataclass
class Tracklet:
    id: int
    frame_count: int
    first_frame_index: int
    last_frame_index: int
    lesson_id: int  # a lesson of the class that the user gave it, or 0
    is_dismissed: bool
    feature: np.ndarray  # of its most representative view
    key_frame_index: int  # of that view
    known_class: KnownClass | None = None


class FrameMask(NamedTuple):
    frame_index: int
    image: np.ndarray
    mask: Mask


class TrackletLabeler:
    """Labels are lessons in the annotation's own class store. A tracklet has at most one, which a new label replaces.

    After an action, `known_class` is stale until `classify_tracklets` or `load_tracklets` is called.
    """

    def __init__(self, database: AnnotationDatabase, recogniser: Recogniser) -> None:
        self.database = database
        self.recogniser = recogniser
        self.tracklets: dict[int, Tracklet] = {}
        database.bind_learner(recogniser.learner)
        migrate_database(database, recogniser.store)
        self.history = ActionHistory(database, recogniser.store, self.load_tracklets)
        self.load_tracklets()

    def load_tracklets(self) -> None:
        tracklets = {}
        for row in self.database.list_tracklets():
            medoid = find_medoid(self.database.get_views(row.id, include_crops=False))
            tracklets[row.id] = Tracklet(*row, medoid.feature, self.database.find_nearest_frame(row.id, medoid.stamp))
        self.tracklets = tracklets
        self.classify_tracklets()

    def classify_tracklets(self) -> None:
        self.recogniser.refresh()
        for tracklet in self.tracklets.values():
            tracklet.known_class = self._predict_class(tracklet)

    def list_questions(self) -> list[tuple[Tracklet, int]]:
        """Group the unknown tracklets by appearance, and return each group's longest tracklet and its size."""
        descriptors: list[np.ndarray] = []
        representatives: list[Tracklet] = []
        group_sizes: list[int] = []
        for tracklet in self.tracklets.values():
            if tracklet.known_class or tracklet.is_dismissed:
                continue
            descriptor = compute_descriptors(tracklet.feature)
            similarities = np.reshape(descriptors, (-1, len(descriptor))) @ descriptor
            if descriptors and similarities.max() > get_same_object_threshold(tracklet.feature) + GROUPING_MARGIN:
                group_sizes[similarities.argmax()] += 1
            elif tracklet.frame_count >= MIN_QUESTION_FRAMES and len(representatives) < MAX_QUESTIONS:
                descriptors.append(descriptor)
                representatives.append(tracklet)
                group_sizes.append(1)
        return list(zip(representatives, group_sizes, strict=True))

    def require_tracklet(self, tracklet_id: int) -> Tracklet:
        if tracklet_id not in self.tracklets:
            raise SalsError(f"thing={tracklet_id} is not a tracklet id in this annotation")
        return self.tracklets[tracklet_id]

    def get_thumbnail(self, tracklet_id: int) -> View:
        return find_medoid(self.database.get_views(self.require_tracklet(tracklet_id).id))

    def label_tracklet(self, tracklet_id: int, name: str, highlighted: FrameMask | None = None) -> None:
        """Teach `name` from `highlighted` (default: the most representative view) and the views that match it."""
        tracklet = self.require_tracklet(tracklet_id)
        name = normalize_name(name)
        views = self.database.get_views(tracklet_id)
        if highlighted:
            reference = self.recogniser.learner.embed_region(highlighted.image, highlighted.mask)
        else:
            reference = find_medoid(views)
        with self.history.record_action(f"name object {tracklet_id} '{name}'"):
            lesson_id = self.recogniser.learn(name, select_lesson_views(reference, views))
            taught_lesson = TaughtLesson(lesson_id, highlighted.frame_index if highlighted else None)
            self._replace_label(tracklet, lesson_id, taught_lesson)
            lessons = self.recogniser.snapshot.lessons
            known = lessons[lesson_id]
            if known.name != name and list(lessons.values()).count(known) == 1:  # only the letter case was corrected
                self.recogniser.store.rename(known.name, name)
                self.recogniser.refresh()

    def dismiss_tracklet(self, tracklet_id: int) -> None:
        tracklet = self.require_tracklet(tracklet_id)
        with self.history.record_action(f"leave object {tracklet_id} unlabelled"):
            self._replace_label(tracklet, 0, None)
        tracklet.known_class = None

    def apply_answers(self, answers: dict[int, str], source: str = "") -> int:
        """Apply labels by tracklet id. An answer overrides the predicted class.

        An answer that was applied from `source` before is skipped, so that it does not revert a later correction.
        Return the number of skipped answers that differ from their tracklet's label.
        """
        applied_answers = self.database.get_applied_answers(source)
        new_answers = [
            (self.require_tracklet(key), name) for key, name in answers.items() if applied_answers.get(key) != name
        ]
        for tracklet, name in new_answers:
            with self.history.record_action(f"apply the label '{name}'"):
                self._assign_name(tracklet, name)
                if source:
                    self.database.save_applied_answer(source, tracklet.id, name)
        if new_answers:
            self.history.clear_actions()
            self.classify_tracklets()
        return sum(not has_name(self.tracklets.get(key), name) for key, name in answers.items())

    def _assign_name(self, tracklet: Tracklet, name: str) -> None:
        """Teach `name` only if the tracklet is not recognized as that class."""
        tracklet.known_class = self._predict_class(tracklet)
        lessons = self.recogniser.snapshot.lessons
        if name == UNKNOWN:
            self.dismiss_tracklet(tracklet.id)
        elif not has_name(tracklet, name):
            self.label_tracklet(tracklet.id, name)
        elif tracklet.lesson_id not in lessons:  # pin the class, so that later lessons cannot change it
            lesson_id = next(key for key, known in lessons.items() if known == tracklet.known_class)
            self._replace_label(tracklet, lesson_id, None)
        elif lessons[tracklet.lesson_id].name != name and self.database.get_taught_lesson(tracklet.id):
            self.label_tracklet(tracklet.id, name)  # the letter case differs

    def _replace_label(self, tracklet: Tracklet, lesson_id: int, taught_lesson: TaughtLesson | None) -> None:
        """Pin `tracklet` to `lesson_id` (0: dismiss it), and remove the lesson that it taught before."""
        previous = self.database.get_taught_lesson(tracklet.id)
        tracklet.lesson_id = lesson_id
        tracklet.is_dismissed = not lesson_id
        self.database.save_label(tracklet.id, lesson_id, tracklet.is_dismissed)
        self.database.save_taught_lesson(tracklet.id, taught_lesson)
        if not (previous and (known := self.recogniser.snapshot.lessons.get(previous.lesson_id))):
            return
        self.recogniser.store.remove_lesson(previous.lesson_id)
        self.recogniser.refresh()
        for other in self.tracklets.values():
            if other.lesson_id == previous.lesson_id:
                self._assign_name(other, known.name)

    def _predict_class(self, tracklet: Tracklet) -> KnownClass | None:
        snapshot = self.recogniser.snapshot
        if tracklet.is_dismissed or tracklet.lesson_id in snapshot.lessons:
            return snapshot.lessons.get(tracklet.lesson_id)
        views = self.database.get_views(tracklet.id, include_crops=False)
        predictions = [snapshot.predict(view.form_features) for view in views]
        classes = {prediction.known_class for prediction in predictions} - {None}
        confident_count = sum(bool(known_class) and score >= MIN_CONFIDENT_SCORE for known_class, score in predictions)
        is_consistent = len(classes) == 1 and confident_count >= MIN_CONFIDENT_FRACTION * len(predictions)
        return classes.pop() if is_consistent else None


def has_name(tracklet: Tracklet | None, name: str) -> bool:
    known = tracklet.known_class if tracklet else None
    return get_name_key(known.name if known else UNKNOWN) == get_name_key(name)
