"""The DRMN node: it publishes a class mask for each sensor's images, and a fused one. The topic is the task id."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.settings import DrmnSettings
from sals_ros.io.message_decoding import FrameDecoder, decode_pixels
from sals_ros.ros.graph import FUSED_NAME, parse_fused_sensors, parse_sensor_topics
from sals_ros.ros.nodes.base import SalsNode
from sals_ros.ros.transport.camera import CameraFeed, SerializedImage
from sals_ros.ros.transport.drmn_publishers import DrmnPublishers
from sals_ros.runtime.backend import Backend
from sals_ros.segmentation.drmn.color_input import reduce_color_depth
from sals_ros.segmentation.drmn.frame_synchronizer import FrameSynchronizer
from sals_ros.segmentation.drmn.fusion import SensorFusion
from sals_ros.segmentation.drmn.model_file import DrmnModel
from sals_ros.segmentation.drmn.segmentation import Segmentation
from sals_ros.segmentation.drmn.segmenter import SensorSegmenter


class SegmentedFrame(NamedTuple):
    segmentation: Segmentation
    render_image: Callable[[], np.ndarray]
    header: Any


class DrmnNode(SalsNode):
    NAME = "drmn"
    SETTINGS = DrmnSettings
    RECEIVES_RAW_IMAGES = True
    NICENESS = 12  # as the tracker, which it would otherwise starve
    STRING_PARAMETERS: ClassVar = {
        "model": "The file from `sals drmn learn`.",
        "sensors": "NAME=TOPIC,... for each sensor.",
    }

    def configure(self) -> None:
        if not self.string_parameters["model"]:
            raise SalsError("the parameter `model` must name a file from `sals drmn learn`")
        model = DrmnModel.open(self.string_parameters["model"])
        backend = Backend.select(self.settings)
        self._topics = parse_sensor_topics(self.string_parameters["sensors"])
        model.check_sensor_names(self._topics)
        self._fused_names = parse_fused_sensors(self.settings.fused_sensors, self._topics)
        self._class_names = {name: model.get_sensor(name).classes for name in self._topics}
        if self._fused_names:
            self._fusion = SensorFusion([model.get_sensor(name) for name in self._fused_names])
            self._class_names[FUSED_NAME] = self._fusion.classes
        self._method = f"DRMN on {model.contents.encoder}"
        self.diagnostics.device = str(backend)
        self._segmenters = {name: SensorSegmenter(model, name, backend) for name in self._topics}

    def activate(self) -> None:
        self._decoders = {name: FrameDecoder() for name in self._topics}
        self._synchronizer = FrameSynchronizer[SerializedImage](self._fused_names, self.settings.fusion_tolerance)
        self._outputs = {
            name: DrmnPublishers(self, name, class_names, self._method, self.string_parameters["model"])
            for name, class_names in self._class_names.items()
        }
        for name, topic in self._topics.items():
            CameraFeed(self, topic, partial(self._on_image, name))

    def process_input(self, item: Callable[[], Any]) -> Any:
        return item()

    def _on_image(self, name: str, serialized: SerializedImage) -> None:
        if name in self._fused_names and self._outputs[FUSED_NAME].has_subscribers:
            self._synchronizer.add_frame(name, serialized)
            self.submit_input(self._fuse_frames, FUSED_NAME)
        elif self._outputs[name].has_subscribers:
            self.submit_input(lambda: self._segment_frame(name, serialized).header, name)

    def _segment_frame(self, name: str, serialized: SerializedImage) -> SegmentedFrame:
        """Segment the frame, and publish the sensor's own topics."""
        message = serialized.deserialize()
        decoder = self._decoders[name]
        with add_error_context(self._topics[name]):
            image = reduce_color_depth(decode_pixels(message), decoder)
            frame = SegmentedFrame(self._segmenters[name](image), partial(decoder.to_rgb, *image), message.header)
        self._outputs[name].publish(*frame)
        return frame

    def _fuse_frames(self) -> Any:
        frames = {}
        for name, serialized in self._synchronizer.take_group(time.monotonic()).items():
            try:
                frames[name] = self._segment_frame(name, serialized)
            except SalsError as error:
                self.warn_once("broken", f"skipping a frame: {error}")
        if not frames:
            return None
        if missing_topics := [self._topics[name] for name in self._fused_names if name not in frames]:
            tolerance = self.settings.fusion_tolerance
            message = (
                f"fusing without {', '.join(missing_topics)}: no valid frame within fusion_tolerance={tolerance:g}"
            )
            self.warn_once("unmatched", message)
        fused = self._fusion.fuse_segmentations({name: frame.segmentation for name, frame in frames.items()})
        reference = next(iter(frames.values()))
        self._outputs[FUSED_NAME].publish(fused, reference.render_image, reference.header)
        return reference.header


NODE = DrmnNode
