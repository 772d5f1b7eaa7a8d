"""Corrections of an annotation on a displayed frame: names, new objects and masks. Each is one undo step."""

from collections.abc import Iterator
from itertools import takewhile

from sals_ros.annotation.frame_cache import FrameCache
from sals_ros.annotation.labeling import FrameMask, TrackletLabeler
from sals_ros.annotation.propagation import TrackedMask, propagate_mask
from sals_ros.core.class_names import normalize_name
from sals_ros.core.crop import extract_masked_crop
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, get_shape
from sals_ros.core.mask import SAME_OBJECT_IOU, Box, Mask
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import Settings
from sals_ros.recognition.views import View
from sals_ros.tracking.factory import build_segmenter
from sals_ros.tracking.gaze import Gaze
from sals_ros.tracking.prompting import segment_prompt

MIN_CORRECTION_OVERLAP = 0.5  # between a mask and its replacement, as a fraction of the smaller one


class AnnotationEditor:
    def __init__(self, labeler: TrackletLabeler, frames: FrameCache, settings: Settings) -> None:
        self._labeler = labeler
        self._database = labeler.database
        self._frames = frames
        self._settings = settings

    def segment_prompt(self, frame_index: int, prompt: Prompt) -> FrameMask:
        """Return the mask that `prompt` selects. The annotation does not change."""
        image = self._frames.read_frame(frame_index).image
        prompt.validate(get_shape(image))
        if (mask := segment_prompt(build_segmenter(self._settings), image, prompt)) is None:
            raise SalsError("the prompt gave an empty mask; try a box")
        return FrameMask(frame_index, image, mask)

    def find_duplicate(self, frame_index: int, mask: Mask) -> int | None:
        """Return the id of the tracklet that has nearly the same mask in that frame."""
        ious = {key: mask.iou(other) for key, (_, other) in self._database.get_detections(frame_index).items()}
        return max((key for key in ious if ious[key] > SAME_OBJECT_IOU), key=ious.__getitem__, default=None)

    def list_overlapping_tracklets(self, frame_index: int, mask: Mask) -> list[int]:
        """Return the ids of the tracklets whose mask in that frame `mask` may replace."""
        return [
            tracklet_id
            for tracklet_id, (_, other) in self._database.get_detections(frame_index).items()
            if mask.count_overlap(other) >= MIN_CORRECTION_OVERLAP * min(mask.area, other.area)
        ]

    def label_tracklet(self, tracklet_id: int, frame_index: int, name: str) -> None:
        self._labeler.label_tracklet(tracklet_id, name, self._read_frame_mask(tracklet_id, frame_index))

    def add_tracklet(self, prompted: FrameMask, name: str, following_count: int) -> int:
        """Track `prompted` through up to `following_count` more frames, teach it as `name`, and return its id."""
        name = normalize_name(name)
        if duplicate_id := self.find_duplicate(prompted.frame_index, prompted.mask):
            raise SalsError(f"object {duplicate_id} has this mask already; replace its mask instead")
        tracked_masks, views = self._propagate_mask(prompted, prompted.frame_index + following_count, None)
        with self._labeler.history.record_action(f"add '{name}'"):
            tracklet_id = self._database.create_tracklet()
            track_id = 1 + self._database.get_max_track_id()
            for index, stamp, mask in tracked_masks:
                self._database.add_detection(index, stamp, track_id, tracklet_id, self._is_gazed(index, mask), mask)
            self._database.add_views(tracklet_id, views)
            self._labeler.load_tracklets()
            self._labeler.label_tracklet(tracklet_id, name, prompted)
        return tracklet_id

    def replace_masks(self, tracklet_id: int, prompted: FrameMask, name: str, following_count: int) -> int:
        """Replace the tracklet's masks by tracking `prompted`, and return their number. Teach `name` unless empty."""
        tracklet = self._labeler.require_tracklet(tracklet_id)
        name = name and normalize_name(name)
        if tracklet_id not in self.list_overlapping_tracklets(prompted.frame_index, prompted.mask):
            raise SalsError(f"the mask does not overlap object {tracklet_id}; save it as a new object")
        last_index = min(prompted.frame_index + following_count, tracklet.last_frame_index)
        tracked_masks, views = self._propagate_mask(prompted, last_index, tracklet_id)
        replaced_stamps = []
        with self._labeler.history.record_action(f"replace the mask of object {tracklet_id}"):
            for index, stamp, mask in tracked_masks:
                if previous := self._database.get_detections(index).get(tracklet_id):
                    detection, _ = previous
                    self._database.delete_detection(tracklet_id, index)
                    self._database.add_detection(
                        index, stamp, detection.track_id, tracklet_id, detection.is_gazed, mask
                    )
                    replaced_stamps.append(stamp)
            self._database.add_views(tracklet_id, [view for view in views if view.stamp in replaced_stamps])
            if name:
                self._labeler.label_tracklet(tracklet_id, name, prompted)
            else:
                self._teach_again(tracklet_id, prompted.frame_index)
        return len(replaced_stamps)

    def remove_mask(self, tracklet_id: int, frame_index: int) -> None:
        self._read_frame_mask(tracklet_id, frame_index)  # raises if there is none
        stamp = self._frames.read_frame(frame_index).stamp
        is_last_mask = self._labeler.require_tracklet(tracklet_id).frame_count == 1
        taught_lesson = self._database.get_taught_lesson(tracklet_id)
        with self._labeler.history.record_action(f"remove the mask of object {tracklet_id} in frame {frame_index}"):
            self._database.delete_detection(tracklet_id, frame_index)
            if is_last_mask:
                self._labeler.dismiss_tracklet(tracklet_id)
                return
            if not self._database.get_views(tracklet_id, include_crops=False):
                self._database.add_views(tracklet_id, [self._embed_nearest_mask(tracklet_id, stamp)])
            if taught_lesson:
                is_taught_frame = taught_lesson.frame_index == frame_index
                self._teach_again(tracklet_id, None if is_taught_frame else taught_lesson.frame_index)

    def _teach_again(self, tracklet_id: int, frame_index: int | None) -> None:
        """Replace the tracklet's lesson, if it has one, so that the store keeps no crop of a deleted mask."""
        taught_lesson = self._database.get_taught_lesson(tracklet_id)
        if taught_lesson and (known := self._labeler.recogniser.snapshot.lessons.get(taught_lesson.lesson_id)):
            highlighted = None if frame_index is None else self._read_frame_mask(tracklet_id, frame_index)
            self._labeler.label_tracklet(tracklet_id, known.name, highlighted)

    def _read_frame_mask(self, tracklet_id: int, frame_index: int) -> FrameMask:
        if not (detection := self._database.get_detections(frame_index).get(tracklet_id)):
            raise SalsError(f"object {tracklet_id} has no mask in frame {frame_index}")
        return FrameMask(frame_index, self._frames.read_frame(frame_index).image, detection[1])

    def _embed_nearest_mask(self, tracklet_id: int, stamp: int) -> View:
        frame_index, mask = self._database.find_nearest_mask(tracklet_id, stamp)
        frame = self._frames.read_frame(frame_index)
        return self._labeler.recogniser.learner.embed_track_crop(extract_masked_crop(frame.image, mask), frame.stamp)

    def _propagate_mask(
        self, prompted: FrameMask, last_index: int, tracklet_id: int | None
    ) -> tuple[list[TrackedMask], list[View]]:
        def is_duplicate(frame_index: int, mask: Mask) -> bool:
            return self.find_duplicate(frame_index, mask) not in (None, tracklet_id)

        frames = self._read_frames(prompted.frame_index, last_index)
        return propagate_mask(self._settings, self._labeler.recogniser.learner, frames, prompted.mask, is_duplicate)

    def _read_frames(self, first_index: int, last_index: int) -> Iterator[tuple[int, Frame]]:
        frames = self._frames.recording.read_frames(first_index, warn=False)
        return takewhile(lambda item: item[0] <= last_index, frames)

    def _is_gazed(self, frame_index: int, mask: Mask) -> bool:
        """Return whether a new `mask` covers the gaze point, in a frame that has no gazed object yet."""
        if any(detection.is_gazed for detection, _ in self._database.get_detections(frame_index).values()):
            return False
        x, y = Gaze(self._settings.gaze_x, self._settings.gaze_y, 0).get_point(mask.shape)
        return bool(mask.to_array(Box(x, y, x + 1, y + 1)).any())
