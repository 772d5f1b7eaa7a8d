"""Running the pipeline over a recording, into an output directory."""

import json
import logging
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

import cv2
import numpy as np

from sals_ros.core.class_mask import rasterize_objects
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import Frame, Shape, get_shape
from sals_ros.core.objects import SeenObject
from sals_ros.core.prompt import Prompt
from sals_ros.core.settings import FinderSettings
from sals_ros.io.bags.writer import BagWriter
from sals_ros.io.labels import MODEL_LABELED
from sals_ros.io.outputs.directory import OutputDirectory, open_output_directory
from sals_ros.io.outputs.unrecorded import find_run_files
from sals_ros.io.recording import Recording
from sals_ros.io.recording_files import list_recording_files
from sals_ros.offline.results_bag import write_ground_result, write_results
from sals_ros.open_vocabulary.finder import Finder, normalize_description
from sals_ros.pipeline import Pipeline
from sals_ros.replay.terrain_stage import GroundResult, describe_terrain
from sals_ros.visualization.terrain_view import draw_ground_result
from sals_ros.visualization.video import VideoWriter

log = logging.getLogger(__name__)
MAX_OVERLAY_SIDE = 1920
OUTPUT_PATTERNS = ("results.jsonl", "overlay.mp4", f"masks/{'[0-9]' * 6}.png")
TERRAIN_VIDEO_NAME = "terrain.mp4"
BAG_PATTERNS = ("bag/metadata.yaml", "bag/*.db3", "bag/*.mcap")


def open_run_directory(
    output_directory: Path, recording: Recording, inputs: Iterable[Path] = (), write_bag: bool = False
) -> AbstractContextManager[OutputDirectory]:
    patterns = OUTPUT_PATTERNS + BAG_PATTERNS * write_bag + (TERRAIN_VIDEO_NAME,) * recording.has_depth
    input_files = [*list_recording_files(recording), *recording.auxiliary_files, *inputs]
    return open_output_directory(output_directory, "run", patterns, input_files, find_run_files)


def find_text_prompts(
    settings: FinderSettings, image: np.ndarray, texts: Sequence[str], max_count: int
) -> list[Prompt]:
    """Return a mask prompt for each region of `image` that matches one of `texts`. Each text must match."""
    finder = Finder(settings)
    prompts = []
    for text in [normalize_description(text) for text in texts]:
        if not (matches := finder.find(image, text)):
            raise SalsError(f"nothing in the first frame matches '{text}'; reword it, or lower find_strictness")
        log.info("'%s' matches %s", text, ", ".join(f"the box {tuple(match.mask.box)}" for match in matches))
        prompts += [Prompt(mask=match.mask) for match in matches]
    if len(prompts) > max_count:
        raise SalsError(f"{len(prompts)} regions match, but {max_count} more can be tracked; raise max_obj_num")
    return prompts


def process_recording(
    pipeline: Pipeline,
    recording: Recording,
    outputs: OutputDirectory,
    prompts: Sequence[Prompt] = (),
    write_bag: bool = False,
) -> Generator[tuple[int, list[SeenObject]]]:
    """Yield each frame's index and objects once they are written. `prompts` apply to the first frame."""
    outputs.remove_files((*OUTPUT_PATTERNS, TERRAIN_VIDEO_NAME, "masks/*", *BAG_PATTERNS * write_bag))
    with (
        outputs.open_appender("results.jsonl") as append_result,
        outputs.stage_files(keep_partial=True) as staging,
        closing(VideoWriter(staging / "overlay.mp4")) as video,
        closing(VideoWriter(staging / TERRAIN_VIDEO_NAME)) as terrain_video,
        BagWriter(staging / "bag", MODEL_LABELED) if write_bag else nullcontext() as writer,
    ):
        start = time.perf_counter()
        for index, frame in recording:
            objects = pipeline.process(frame, prompts)
            prompts = ()
            overlay = pipeline.draw_objects(frame, objects, MAX_OVERLAY_SIDE)
            video.write(frame.stamp, overlay)
            if writer:
                write_results(writer, frame, objects, pipeline.tracking.gaze_point or (), overlay)
            fields: dict[str, object] = {"objects": [describe_object(seen) for seen in objects]}
            if ground := pipeline.ground:
                fields["terrain"] = describe_ground_result(frame, ground)
                terrain_video.write(frame.stamp, draw_ground_result(index, frame, overlay, ground, pipeline.settings))
                if writer:
                    write_ground_result(writer, frame, ground, pipeline.settings)
            png = cv2.imencode(".png", render_index_image(objects, get_shape(frame.image)))[1]
            outputs.write_file(f"masks/{index:06}.png", png.tofile)
            elapsed = time.perf_counter() - start
            line = {"frame": index, "stamp": frame.stamp / 1e9, "ms": round(elapsed * 1e3, 2)}
            append_result(json.dumps(line | fields).encode() + b"\n")
            yield index, objects
            start += elapsed


def render_index_image(objects: Sequence[SeenObject], shape: Shape) -> np.ndarray:
    """Return an image in which each pixel is 1 + the index of its object, or 0."""
    values = {seen.track_id: value for value, seen in enumerate(objects, 1)}
    return rasterize_objects(objects, shape, lambda seen: values[seen.track_id], 0)


def describe_ground_result(frame: Frame, ground: GroundResult) -> dict[str, object]:
    header = {"stamp": frame.stamp / 1e9, "frame_id": frame.frame_id}
    return describe_terrain(ground.terrain) | {"header": header, "valid_until": ground.valid_until / 1e9}


def describe_object(seen: SeenObject) -> dict[str, object]:
    return {
        "track_id": seen.track_id,
        "state": seen.state.name.lower(),
        "label": seen.label,
        "score": round(seen.score, 4),
        "box": list(seen.mask.box) if seen.mask else None,
    }
