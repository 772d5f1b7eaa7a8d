"""`sals run`."""

import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli.options import (
    CameraFile,
    CameraInfoTopic,
    DepthDirectory,
    DepthScale,
    DepthTopic,
    Device,
    FrameRate,
    OdometryFile,
    OdomTopic,
    PoseFile,
    Profile,
    SettingOverrides,
    Source,
    Store,
    Topic,
    UseTerrain,
    build_settings,
    select_terrain_inputs,
    show_progress,
)
from sals_ros.cli.prompts import parse_prompts
from sals_ros.core.errors import SalsError


def run(
    source: Source,
    out: Annotated[Path, typer.Option(help="Directory for overlay.mp4, terrain.mp4, masks/ and results.jsonl.")],
    topic: Topic = None,
    frame_rate: FrameRate = None,
    point: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="Track the object at this point in the first frame.")
    ] = None,
    box: Annotated[list[str] | None, typer.Option(metavar="X0,Y0,X1,Y1", help="Track the object in this box.")] = None,
    mask: Annotated[list[Path] | None, typer.Option(metavar="PNG", help="Track the object in this mask.")] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="Track the regions of the first frame that match, such as 'red mug'."),
    ] = None,
    auto: Annotated[bool, typer.Option("--auto", help="Find and track every object.")] = False,
    bag: Annotated[bool, typer.Option("--bag", help="Also write the results as a ROS 2 bag, OUT/bag.")] = False,
    depth: DepthDirectory = None,
    camera: CameraFile = None,
    poses: PoseFile = None,
    odometry: OdometryFile = None,
    depth_scale: DepthScale = None,
    depth_topic: DepthTopic = None,
    camera_info_topic: CameraInfoTopic = None,
    odom_topic: OdomTopic = None,
    use_terrain: UseTerrain = None,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Segment, track and classify objects in a recording. With depth, also map the terrain.

    With no prompt, track the object at the gaze point. Each --point, --box and --mask is one object;
    --text can match several.
    """
    from sals_ros.core.frame import get_shape
    from sals_ros.core.prompt import Prompt
    from sals_ros.evaluation.terrain_metrics import TerrainMetrics, format_terrain_summary, summarize_terrain
    from sals_ros.io.mask_files import read_mask
    from sals_ros.io.recording import open_recording
    from sals_ros.offline.run import find_text_prompts, open_run_directory, process_recording
    from sals_ros.pipeline import Pipeline
    from sals_ros.replay.inputs import TerrainInputs

    recording = open_recording(source, topic, frame_rate)
    prompts = parse_prompts(point or [], box or [])
    prompts += [Prompt(mask=read_mask(path, recording.files[0] if recording.files else None)) for path in mask or []]
    settings = build_settings(
        profile, overrides, device=device, store=store, mode="auto" if auto else "prompt" if prompts or text else None
    )
    if len(prompts) > settings.max_obj_num:
        raise SalsError(f"{len(prompts)} prompts are more than {settings.max_obj_num} objects; raise max_obj_num")
    first_image = recording.read_first_frame().image
    for prompt in prompts:
        prompt.validate(get_shape(first_image))
    inputs = TerrainInputs(depth, camera, poses, odometry, depth_scale, depth_topic, camera_info_topic, odom_topic)
    recording = select_terrain_inputs(recording, use_terrain, inputs, settings)
    if text:
        prompts += find_text_prompts(settings, first_image, text, settings.max_obj_num - len(prompts))

    frame_count = 0
    label_counts = Counter[str]()
    terrain_metrics = TerrainMetrics()
    with open_run_directory(out, recording, mask or [], bag) as outputs:
        pipeline = Pipeline(settings)
        start = time.perf_counter()
        with closing(process_recording(pipeline, recording, outputs, prompts, bag)) as results:
            for index, objects in show_progress(results, "Running", recording.frame_count):
                frame_count += 1
                label_counts.update({seen_object.label or seen_object.state.name.lower() for seen_object in objects})
                if pipeline.ground:
                    terrain_metrics.add(index, pipeline.ground.terrain)
    summary = ", ".join(f"{label} in {count}" for label, count in label_counts.most_common(8)) or "nothing"
    rate = frame_count / (time.perf_counter() - start)
    print(f"{frame_count} frame{'s' * (frame_count > 1)} at {rate:.1f} per second: {summary}. Results are in {out}")
    if recording.has_depth:
        print(format_terrain_summary(summarize_terrain([terrain_metrics])))
