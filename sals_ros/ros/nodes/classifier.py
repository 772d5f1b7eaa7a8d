"""The classifier node: it attaches classes to tracks, and provides the services that teach and manage classes."""

import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sals_ros import msg
from sals_ros.core.errors import SalsError
from sals_ros.core.settings import RecognitionSettings
from sals_ros.io.message_decoding import decode_image, to_nanoseconds
from sals_ros.pipeline import build_seen_object
from sals_ros.recognition.crop_codec import decode_crop
from sals_ros.recognition.labeling import LabelingService
from sals_ros.recognition.recogniser import Recogniser, check_region
from sals_ros.recognition.track_classifier import TrackClassifier, TrackPrediction
from sals_ros.recognition.track_evidence import UNCERTAIN_INTERVAL_SECONDS
from sals_ros.recognition.unknown_queue import UnknownQueue
from sals_ros.ros.conversions.messages import parse_mask, to_object_message
from sals_ros.ros.conversions.segmentation_messages import parse_track_region
from sals_ros.ros.conversions.vision_messages import SegmentationPublisher
from sals_ros.ros.nodes.base import SalsNode
from sals_ros.ros.nodes.worker import Worker
from sals_ros.ros.transport.class_services import ClassServices
from sals_ros.ros.transport.lazy_publishers import LazyPublisher
from sals_ros.ros.transport.store_publisher import StorePublisher
from sals_ros.runtime.backend import Backend

SYNC_PERIOD_SECONDS = 0.1
TRACKS_SOURCE = "tracks"
BACKBONE_NICENESS = 6  # added to the node's, so that results and services do not share the low priority of embeddings


class ClassifierNode(SalsNode):
    """The node's worker publishes each frame's masks with the newest predictions. A second one runs the backbone."""

    NAME = "classifier"
    SETTINGS = RecognitionSettings
    NICENESS = 2

    def configure(self) -> None:
        self.diagnostics.device = str(Backend.select(self.settings))
        # The engine's own threads inherit the priority of the thread that loads it.
        with ThreadPoolExecutor(1, initializer=os.nice, initargs=(BACKBONE_NICENESS,)) as executor:
            self._recogniser = executor.submit(Recogniser, self.settings).result()
        self.configured_resources.callback(self._recogniser.store.database.close)
        self._recogniser.store.database.open_file()  # an unwritable path fails now, not at the first lesson
        self._queue = UnknownQueue(self._recogniser)
        self.configured_resources.callback(self._queue.try_flush)
        self._classifier = TrackClassifier(
            self._recogniser.learner, lambda: self._recogniser.snapshot, queue=self._queue, is_live=True
        )

    def activate(self) -> None:
        self._object_publisher = self.add_publisher(msg.ObjectArray, "objects", 10)
        self._revised_object_publisher = LazyPublisher(self, msg.ObjectArray, "revised_objects")
        self._images = SegmentationPublisher(self)
        self._store_publisher = StorePublisher(self, self._recogniser.store, self._queue)
        self._last_tracks: Any = None
        self._published_labels: list[tuple[Any, ...]] = []
        self._publish_changes()
        labeling = LabelingService(self._recogniser, self._classifier, self._queue)
        ClassServices(self, self._recogniser, self._queue, labeling, self._publish_changes)
        self.add_timer(SYNC_PERIOD_SECONDS, self._sync_store, is_blocking=True)
        self.add_subscription(msg.TrackArray, "tracks", self._receive_tracks)
        self.add_subscription(msg.Segmentation, "segmentation/unknown_regions", self._receive_unknown_regions, 10)
        self._backbone_worker = Worker(self._run_input, self._exit_on_error)
        self.active_resources.callback(self._backbone_worker.stop)
        self._backbone_worker.run_job(partial(os.nice, BACKBONE_NICENESS))

    def process_input(self, item: Callable[[], Any]) -> Any:
        return item()

    def _receive_tracks(self, tracks: Any) -> None:
        self.submit_input(partial(self._publish_objects, tracks), TRACKS_SOURCE)
        if not self.settings.wait_for_networks:
            self._backbone_worker.submit_input(partial(self._embed_tracks, tracks), TRACKS_SOURCE)

    def _receive_unknown_regions(self, message: Any) -> None:
        source = str(message.header.stamp)  # its own source: each message is sent only once
        self._backbone_worker.submit_input(partial(self._queue_unknown_regions, message), source)

    def _publish_objects(self, tracks: Any) -> Any:
        if self.settings.wait_for_networks:
            self._backbone_worker.run_job(partial(self._embed_tracks, tracks))
        result = self._build_result(tracks)
        self._last_tracks = tracks
        self._published_labels = list_labels(result)
        self._object_publisher.publish(result)
        self._images.publish(result, (tracks.height, tracks.width), self._store_publisher.mask_ids)
        return tracks.header

    def _publish_revised_objects(self) -> None:
        """Show a changed label at once, even if frames are slow or paused."""
        if self._last_tracks and self._revised_object_publisher.has_subscribers:
            result = self._build_result(self._last_tracks)
            if (labels := list_labels(result)) != self._published_labels:
                self._published_labels = labels
                self._revised_object_publisher.publish(lambda: result)

    def _build_result(self, tracks: Any) -> Any:
        return build_object_array(tracks, self._classifier.get_predictions(track.track_id for track in tracks.tracks))

    def _embed_tracks(self, tracks: Any) -> None:
        # No track is due more often, so the crops of the frames in between need not be decoded.
        self._backbone_worker.defer_source(TRACKS_SOURCE, time.monotonic() + UNCERTAIN_INTERVAL_SECONDS)
        crops = {track.track_id: decode_crop(bytes(track.crop)) for track in tracks.tracks if not track.lost}
        stamp = to_nanoseconds(tracks.header.stamp)
        updates = self._classifier.update_tracks(stamp, crops, partial(parse_track_region, tracks))
        if any(update.has_new_view for update in updates.values()):
            self._publish_predictions()

    def _queue_unknown_regions(self, message: Any) -> None:
        image = decode_image(bytes(message.image))
        for mask in filter(None, map(parse_mask, message.unknown_regions)):
            check_region(image, mask)
            self._queue.add_region(image, mask)
            self._store_publisher.publish_unknowns()

    def _publish_predictions(self) -> None:
        self.worker.submit_input(self._publish_revised_objects, "revision")
        self._store_publisher.publish_unknowns()

    def _publish_changes(self) -> None:
        """Load and publish the changes that any process has made to the store."""
        try:
            self._recogniser.try_refresh()
            self._store_publisher.publish_classes()
            self.diagnostics.warnings_by_source["store"] = ""
        except SalsError as error:
            self.diagnostics.warnings_by_source["store"] = str(error)
        self._publish_predictions()

    def _sync_store(self) -> None:
        self._queue.try_flush()
        self._publish_changes()


def build_object_array(tracks: Any, predictions: Mapping[int, TrackPrediction]) -> Any:
    objects = [
        to_object_message(build_seen_object(track.track_id, track.lost, predictions.get(track.track_id)), track.mask)
        for track in tracks.tracks
    ]
    return msg.ObjectArray(header=tracks.header, objects=objects, gaze=tracks.gaze)


def list_labels(result: Any) -> list[tuple[Any, ...]]:
    return [(entry.state, entry.class_id, entry.label, entry.unknown_id) for entry in result.objects]


NODE = ClassifierNode
