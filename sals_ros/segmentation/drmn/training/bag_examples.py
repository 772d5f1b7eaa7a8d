"""Model-labelled training examples for a new sensor, from a bag."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from sals_ros.core.class_mask import UNLABELED
from sals_ros.core.errors import SalsError, add_error_context
from sals_ros.core.progress import Progress, no_progress
from sals_ros.io.bags.reader import Bag, BagMessage
from sals_ros.io.labeled_images import Example
from sals_ros.io.message_decoding import FrameDecoder, Pixels, decode_pixels
from sals_ros.io.recording import BagFrame
from sals_ros.segmentation.drmn.color_input import reduce_color_depth
from sals_ros.segmentation.drmn.training.bag_pairing import (
    Alignment,
    PlanarAlignment,
    UnusablePairError,
    Warp,
    pair_messages,
    select_entries,
)
from sals_ros.segmentation.drmn.training.dataset import count_class_pixels
from sals_ros.segmentation.drmn.training.teachers import Teacher

AlignmentFactory = Callable[[Bag, tuple[str, str]], Alignment]  # from the teacher's topic and the sensor's
log = logging.getLogger(__name__)


class PairedBag:
    """Refuses streams that cannot be paired or aligned before any model is loaded."""

    def __init__(
        self, path: Path, topic: str, teacher_topic: str, alignment: AlignmentFactory | str | None, max_count: int
    ) -> None:
        """An `alignment` that is no factory is the argument of `PlanarAlignment.read`."""
        self._bag = Bag(path)
        self._alignment = alignment if callable(alignment) else PlanarAlignment.read(alignment)
        self._topics = (
            self._bag.select_image_topic(topic),
            self._bag.select_image_topic(teacher_topic, "teacher_topic"),
        )
        self._pairs = pair_messages(self._bag, *self._topics, max_count)
        next(self._decode_pairs(warn=False))

    def generate_examples(self, teacher: Teacher, progress: Progress = no_progress) -> Iterator[Example]:
        counts = np.zeros(UNLABELED, np.int64)
        pixel_count = 0
        frame_count = 0
        for index, image, teacher_image, warp in progress(self._decode_pairs(), "Labelling", len(self._pairs)):
            with add_error_context(self._topics[1]):
                labels = warp(teacher(teacher_image).astype(np.int16))
            counts += count_class_pixels(labels[::4, ::4])
            pixel_count += labels[::4, ::4].size
            frame_count += 1
            yield Example(f"{self._topics[0]}, message {index}", image, labels)
        if not counts.any():
            raise SalsError(
                f"the teacher has no confident pixel on {self._topics[1]} within the sensor's view; "
                "teach it what that recording shows, and check the alignment"
            )
        class_fractions = [
            f"{teacher.classes[i]} {counts[i] / pixel_count:.0%}" for i in np.flatnonzero(counts).tolist()
        ]
        log.info("Model-labelled %d frames: %s; the rest is unlabelled", frame_count, ", ".join(class_fractions))

    def _decode_pairs(self, warn: bool = True) -> Iterator[tuple[int, Pixels, Pixels, Warp]]:
        """Yield the sensor's message index and image, the teacher's image, and the warp between them."""
        alignment = self._alignment(self._bag, self._topics[::-1]) if callable(self._alignment) else self._alignment
        streams = [
            select_entries(self._bag, topic, {pair[topic_index] for pair in self._pairs})
            for topic_index, topic in enumerate(self._topics)
        ]
        sensor_decoder = FrameDecoder()
        teacher_decoder = FrameDecoder()
        last_error = None
        has_valid_pair = False
        for (index, _), entry, teacher_entry in zip(self._pairs, *streams, strict=False):
            try:
                image, frame = decode_entry(entry, sensor_decoder)
                teacher_image, teacher_frame = decode_entry(teacher_entry, teacher_decoder)
                warp = alignment.build_warp(teacher_frame, frame)
            except UnusablePairError as error:
                if warn and last_error is None:
                    log.warning("Skipping pair %d and any other broken ones: %s", index, error)
                last_error = error
                continue
            has_valid_pair = True
            yield index, image, teacher_image, warp
        if not has_valid_pair:
            raise SalsError(f"{self._bag.path} holds no usable pair of images: {last_error}")


def decode_entry(entry: BagMessage, decoder: FrameDecoder) -> tuple[Pixels, BagFrame]:
    """Return the pixels, and a frame that holds them unconverted."""
    try:
        image = reduce_color_depth(decode_pixels(entry.message), decoder)
    except SalsError as error:
        raise UnusablePairError(str(error)) from error
    return image, BagFrame(image[0], entry.stamp, entry.message.header.frame_id, entry.record_time)
