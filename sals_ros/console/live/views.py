"""The images of the console's views, each with the frame and the results that it was drawn from."""

import re
from collections import deque
from dataclasses import replace
from typing import Any

from sensor_msgs.msg import CompressedImage

from sals_ros import msg
from sals_ros.console.live.subscriptions import PolledSubscriptions, ReceivedMessage
from sals_ros.console.operator import LABELS_VIEW, MAIN_VIEW, MAP_VIEW, ViewImage
from sals_ros.core.frame import encode_jpeg, resize_image
from sals_ros.io.message_decoding import decode_image, to_nanoseconds
from sals_ros.ros.client import GraphClient
from sals_ros.ros.conversions.messages import parse_object
from sals_ros.ros.conversions.segmentation_messages import parse_segmentation
from sals_ros.visualization.segmentation_overlay import draw_segmentation

DISCOVERY_PERIOD_SECONDS = 2.0
IMAGE_HISTORY_LENGTH = 60
FRAME_BUFFER_LENGTH = 45
RESULT_SEARCH_DEPTH = 60
MAIN_VIEW_TOPIC = "overlay/compressed"
LABELS_VIEW_TOPIC = "segmentation/labels"
MAP_VIEW_TOPIC = "ground/overlay/compressed"
SENSOR_VIEW_TOPIC_PATTERN = r"/drmn/(\w+)/overlay/compressed"


class LiveViews:
    def __init__(self, client: GraphClient, subscriptions: PolledSubscriptions) -> None:
        self.topics = {MAIN_VIEW: MAIN_VIEW_TOPIC}  # by view
        self._client = client
        self._subscriptions = subscriptions
        self._served_images: deque[tuple[str, ViewImage]] = deque(maxlen=IMAGE_HISTORY_LENGTH)  # the newest first
        client.node.create_timer(DISCOVERY_PERIOD_SECONDS, self._discover_views)

    def get_image(self, view: str) -> ViewImage | None:
        if (topic := MAP_VIEW_TOPIC if view == MAP_VIEW else self.topics.get(view)) is None:
            return None
        received = self._subscriptions.poll_newest(msg.Segmentation if view == LABELS_VIEW else CompressedImage, topic)
        if view not in (MAIN_VIEW, LABELS_VIEW):
            return received and build_image(received, bytes(received.message.data))
        frames = self._subscriptions.poll_messages(CompressedImage, "frames", 5, FRAME_BUFFER_LENGTH)
        revision = self._subscriptions.poll_newest(msg.ObjectArray, "revised_objects")
        if received is None:
            return None
        if image := self.find_image(received.sequence_number):
            return image
        header = received.message.header
        frame = next((bytes(entry.message.data) for entry in frames if entry.message.header == header), b"")
        if view == LABELS_VIEW:
            image = self._build_labels_image(received, frame)
        else:
            image = self._build_objects_image(received, frame, revision)
        if image:
            self._served_images.appendleft((view, image))
        return image

    def find_image(self, sequence_number: int) -> ViewImage | None:
        images = (image for _, image in list(self._served_images))
        return next((image for image in images if image.sequence_number == sequence_number), None)

    def find_image_at(self, view: str, stamp: int) -> ViewImage | None:
        """Return the last image of `view` that was served for the frame of `stamp`, if it is recent."""
        return next((image for name, image in list(self._served_images) if (name, image.stamp) == (view, stamp)), None)

    def _build_objects_image(
        self, overlay: ReceivedMessage, frame: bytes, revision: ReceivedMessage | None
    ) -> ViewImage | None:
        """Return None without the frame or its result, since nothing could be selected."""
        results = list(self._client.objects)[:-RESULT_SEARCH_DEPTH:-1]
        for result in [revision.message, *results] if revision else results:
            if frame and result.header == overlay.message.header:
                objects = [parse_object(entry) for entry in result.objects]
                return build_image(overlay, bytes(overlay.message.data), objects=objects, frame=frame)
        return None

    def _build_labels_image(self, labels: ReceivedMessage, frame: bytes) -> ViewImage:
        names = {entry.class_id: entry.name for entry in self._client.classes}
        segmentation = replace(parse_segmentation(labels.message), names=names)
        pixels = decode_image(frame or bytes(labels.message.image))
        if not frame:  # the tracker skipped this frame, so only the segmenter's smaller copy exists
            pixels = resize_image(pixels, labels.message.width, labels.message.height)
            frame = encode_jpeg(pixels)
        jpeg = encode_jpeg(draw_segmentation(pixels, segmentation))
        return build_image(labels, jpeg, frame=frame, segmentation=segmentation)

    def _discover_views(self) -> None:
        node = self._client.node
        topics = {MAIN_VIEW: MAIN_VIEW_TOPIC}
        if "segmenter" in self._client.node_statuses:
            topics[LABELS_VIEW] = LABELS_VIEW_TOPIC
        for topic, _ in node.get_topic_names_and_types():
            match = re.fullmatch(self._client.namespace + SENSOR_VIEW_TOPIC_PATTERN, topic)
            if match and node.count_publishers(topic):
                topics[f"{match[1]} sensor"] = topic
        self.topics = topics


def build_image(received: ReceivedMessage, jpeg: bytes, **fields: Any) -> ViewImage:
    return ViewImage(jpeg, to_nanoseconds(received.message.header.stamp), received.sequence_number, **fields)
