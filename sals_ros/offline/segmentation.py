"""Dense labels for a recording, into an output directory."""

import glob
import json
from collections.abc import Generator
from contextlib import AbstractContextManager, closing
from functools import partial
from pathlib import Path

import numpy as np

from sals_ros.core.class_mask import UNKNOWN_ID
from sals_ros.core.frame import encode_jpeg, limit_size
from sals_ros.core.segmentation import Segmentation
from sals_ros.io.label_pairs import index_by_stem
from sals_ros.io.labels import write_labels
from sals_ros.io.outputs.directory import OutputDirectory, open_output_directory
from sals_ros.io.recording import Recording
from sals_ros.io.recording_files import list_recording_files
from sals_ros.segmentation.few_shot.segmenter import Segmenter
from sals_ros.visualization.segmentation_overlay import draw_segmentation
from sals_ros.visualization.video import VideoWriter

MAX_OVERLAY_SIDE = 1920
CLASS_FILE = "classes.json"
VIDEO_FILE = "overlay.mp4"


def open_segmentation_directory(path: Path, recording: Recording) -> AbstractContextManager[OutputDirectory]:
    stems = [glob.escape(stem) for stem in index_by_stem(recording.files)]
    if stems:
        patterns = [*(f"labels/{stem}.png" for stem in stems), *(f"overlays/{stem}.jpg" for stem in stems)]
    else:
        patterns = [f"labels/{'[0-9]' * 6}.png", VIDEO_FILE]
    return open_output_directory(path, "segment", [CLASS_FILE, *patterns], list_recording_files(recording))


def segment_recording(segmenter: Segmenter, recording: Recording, outputs: OutputDirectory) -> Generator[Segmentation]:
    """Yield each frame's labels once they are written. The results of an earlier run are removed first."""
    outputs.remove_files(["labels/*", "overlays/*", VIDEO_FILE, CLASS_FILE])
    names = {UNKNOWN_ID: "unknown"}
    revision = None
    with outputs.stage_files(keep_partial=True) as staging, closing(VideoWriter(staging / VIDEO_FILE)) as video:
        for index, frame in recording:
            segmentation = segmenter.process(frame)
            stem = recording.stems[index] if recording.stems else f"{index:06}"
            has_wide_ids = max(segmentation.names, default=0) > np.iinfo(np.uint8).max
            labels = segmentation.labels if has_wide_ids else segmentation.labels.astype(np.uint8)
            outputs.write_file(f"labels/{stem}.png", partial(write_labels, labels=labels))
            overlay = draw_segmentation(limit_size(frame.image, MAX_OVERLAY_SIDE), segmentation)
            if recording.stems:
                outputs.write_file(f"overlays/{stem}.jpg", partial(Path.write_bytes, data=encode_jpeg(overlay)))
            else:
                video.write(frame.stamp, overlay)
            if segmentation.revision != revision:  # another process may change the classes during the run
                revision = segmentation.revision
                names |= segmentation.names
                entries = [{"id": class_id, "name": name} for class_id, name in sorted(names.items())]
                (staging / CLASS_FILE).write_text(json.dumps(entries, indent=1))
            yield segmentation
