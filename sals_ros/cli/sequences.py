"""`sals eval bag` and `sals eval tracking`."""

import json
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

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
    OutputPath,
    PoseFile,
    Profile,
    SettingOverrides,
    Store,
    Topic,
    UseTerrain,
    build_settings,
    report_missing_store,
    select_terrain_inputs,
    show_progress,
)
from sals_ros.cli.training_options import IgnoreId
from sals_ros.core.errors import SalsError

OBJECT_SUMMARY = (
    "{frames} frames: {accuracy:.1%} right ({accuracy_as_thesis:.1%} as the thesis counts), {wrong_frames} "
    "confidently wrong, {lost_frames} lost, {questions} questions, {id_switches} id switches"
)


def bag(
    sources: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Bags, videos or directories of images.")],
    truth: Annotated[
        list[Path] | None, typer.Option(help="A CSV or a directory of label images; once for each input.")
    ] = None,
    terrain_truth: Annotated[
        list[Path] | None, typer.Option(metavar="CSV", help="The frames to walk and to stop in; once for each input.")
    ] = None,
    out: OutputPath = Path("out/eval"),
    topic: Topic = None,
    frame_rate: FrameRate = None,
    classes: Annotated[Path | None, typer.Option(help="The label images' class names, one a line, from id 0.")] = None,
    ignore_id: IgnoreId = None,
    leave_one_out: Annotated[
        bool, typer.Option("--leave-one-out", help="Start each input with classes taught from the others.")
    ] = False,
    prior: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Teach only these classes beforehand.")
    ] = None,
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
    """Score what the gaze follows in each frame, while a simulated operator answers each unknown from the truth.

    Each input starts from a copy of the class store. With depth, the terrain is reported too, and --truth is optional.
    """
    from sals_ros.evaluation.ground_truth import read_ground_truth
    from sals_ros.evaluation.sequence import LabeledSequence
    from sals_ros.evaluation.sequence_runner import OUTPUT_NAMES, VIDEO_PATTERNS, collect_samples, evaluate_sequences
    from sals_ros.evaluation.terrain_metrics import TerrainTruth, format_terrain_summary
    from sals_ros.io.outputs.directory import open_output_directory
    from sals_ros.io.outputs.unrecorded import find_sequence_report_files
    from sals_ros.io.recording import open_recording
    from sals_ros.replay.inputs import TerrainInputs

    for option, paths in (("--truth", truth), ("--terrain-truth", terrain_truth)):
        if paths and len(paths) != len(sources):
            raise SalsError(
                f"{len(sources)} inputs came with {len(paths)} {option}; give one for each, in the same order"
            )
    if len(sources) > 1 and (depth or poses or odometry):
        raise SalsError("--depth, --poses and --odometry belong to one input; give each data set's directory instead")
    if (leave_one_out and len(sources) < 2) or (prior and not leave_one_out):
        raise SalsError("--leave-one-out needs two or more inputs, and --prior needs --leave-one-out")
    settings = build_settings(profile, overrides, device=device, store=store)
    if not leave_one_out:
        report_missing_store(store, settings)
    sequences = []
    inputs = TerrainInputs(depth, camera, poses, odometry, depth_scale, depth_topic, camera_info_topic, odom_topic)
    if terrain_truth and use_terrain is False:
        raise SalsError("--no-terrain contradicts --terrain-truth; remove one")
    for index, source in enumerate(sources):
        recording = open_recording(source, topic, frame_rate)
        recording = select_terrain_inputs(recording, True if terrain_truth else use_terrain, inputs, settings)
        if not truth and (leave_one_out or not recording.has_depth):
            raise SalsError(f"--truth is missing for {source}; only an evaluation of the terrain alone can omit it")
        object_truth = read_ground_truth(truth[index], recording, classes, ignore_id) if truth else None
        walk_truth = TerrainTruth(terrain_truth[index], recording) if terrain_truth else None
        sequences.append(LabeledSequence(str(source), recording, object_truth, walk_truth))
    names = OUTPUT_NAMES + VIDEO_PATTERNS * any(sequence.recording.has_depth for sequence in sequences)
    input_files = [*(truth or []), *(terrain_truth or []), *filter(None, [classes])]
    with (
        open_output_directory(out, "eval bag", names, input_files, find_sequence_report_files) as outputs,
        outputs.stage_files(VIDEO_PATTERNS) as staging,
    ):
        samples = collect_samples(sequences, prior or [], settings, show_progress) if leave_one_out else []
        metrics = evaluate_sequences(sequences, samples, settings, staging, show_progress)
    summaries = [OBJECT_SUMMARY.format(**metrics)] if truth else []
    if "terrain" in metrics:
        summaries.append(format_terrain_summary(metrics["terrain"]))
    print(".\n".join(summaries) + f". See {out / 'report.html'}")


def tracking(
    directory: Annotated[
        Path, typer.Argument(help="DAVIS's JPEGImages/ and Annotations/, or <clip>/images and masks.")
    ],
    out: OutputPath = Path("out/tracking"),
    profile: Profile = "default",
    device: Device = None,
    overrides: SettingOverrides = None,
) -> None:
    """Prompt each object with its first true mask, and score the later frames by J, the mean IoU."""
    from statistics import fmean

    from sals_ros.evaluation.davis import find_clips, track_clip
    from sals_ros.io.outputs.directory import open_output_directory
    from sals_ros.io.outputs.unrecorded import find_report_files
    from sals_ros.tracking.factory import build_session
    from sals_ros.visualization.tables import format_markdown_table

    settings = build_settings(profile, overrides, device=device, mode="prompt")
    clips = dict[str, Any]()
    find_legacy_files = partial(find_report_files, keys=("j", "clips"))
    with (
        open_output_directory(out, "eval tracking", ["metrics.json"], (), find_legacy_files) as outputs,
        outputs.stage_files() as staging,
    ):
        for name, (images, masks) in find_clips(directory).items():
            session = build_session(settings)
            scores = dict[int, list[float]]()
            frame_count = 0
            start = time.perf_counter()
            for frame_scores in show_progress(track_clip(session, images, masks), name):
                frame_count += 1
                for object_id, iou in frame_scores.items():
                    scores.setdefault(object_id, []).append(iou)
            if not scores:
                raise SalsError(f"{masks} needs two or more masks that show an object, with the stems of their images")
            objects = {object_id: fmean(ious) for object_id, ious in scores.items()}
            milliseconds = 1e3 * (time.perf_counter() - start) / frame_count
            clips[name] = {
                "j": fmean(objects.values()),
                "objects": objects,
                "frames": frame_count,
                "ms_per_frame": milliseconds,
            }
        mean_j = fmean(j for clip in clips.values() for j in clip["objects"].values())
        (staging / "metrics.json").write_text(json.dumps({"j": mean_j, "clips": clips}, indent=1))
    rows = [(name, f"{clip['j']:.3f}", clip["ms_per_frame"]) for name, clip in clips.items()]
    print(format_markdown_table(("Clip", "J", "ms per frame"), rows))
    print(f"J {mean_j:.3f} over all objects. Results are in {out}")
