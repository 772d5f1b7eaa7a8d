"""Our recogniser against the thesis's, and annotation effort, on the same masks of a CamVid drive.

python -m benchmarks.sequences
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, cast

from benchmarks.clips import CAMVID_DRIVE, DATA
from benchmarks.report import print_table
from sals_ros.annotation.extraction import TrackletExtractor
from sals_ros.annotation.labeling import TrackletLabeler
from sals_ros.annotation.storage.database import AnnotationDatabase
from sals_ros.core.crop import extract_crop
from sals_ros.core.frame import Frame
from sals_ros.core.mask import Mask
from sals_ros.core.objects import SeenObject, State
from sals_ros.core.settings import RecognitionSettings, Settings, load_settings, read_profile
from sals_ros.evaluation.ground_truth import UNKNOWN, Observation, read_ground_truth
from sals_ros.evaluation.sequence import LabeledSequence, evaluate_sequence, find_gazed_object
from sals_ros.evaluation.sequence_metrics import FramePrediction, SequenceMetrics, summarize_sequences
from sals_ros.io.image_paths import list_images, read_image
from sals_ros.io.recording import Recording, open_recording
from sals_ros.pipeline import Pipeline
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.storage.database import copy_store
from sals_ros.tracking.factory import build_session
from sals_ros.tracking.session import TrackingSession

type RecordedMasks = dict[int, dict[int, Mask | None]]  # by stamp, then by track id

FRAME_RATE_HZ = 15
CLASS_NAMES = (
    "sky",
    "building",
    "pole",
    "road",
    "sidewalk",
    "tree",
    "sign",
    "fence",
    "car",
    "pedestrian",
    "bicyclist",
)
VOID_ID = 11
PRIOR_CLASSES = ("road", "building", "sky", "car")
TRAINING_DRIVES = ("0001TP", "0006R0")
GAZE_POINTS = (
    (0.5, 0.85),
    (0.5, 0.55),
    (0.15, 0.3),
    (0.85, 0.3),
    (0.85, 0.8),
    (0.15, 0.62),
    (0.45, 0.08),
    (0.65, 0.55),
)


class AnnotationResult(NamedTuple):
    typed_name_count: int
    labeled_frame_count: int
    correct_frame_count: int


class ReplaySession:
    """Replaces a `TrackingSession`, so that every recogniser receives identical masks."""

    def __init__(self, masks: RecordedMasks) -> None:
        self._masks = masks
        self.tracks: dict[int, Mask | None] = {}

    def step(self, frame: Frame) -> dict[int, Mask | None]:
        self.tracks = self._masks[frame.stamp]
        return self.tracks


def load_sequence(directory: Path) -> LabeledSequence:
    """Load `CAMVID_DRIVE` into memory, with stamps at `FRAME_RATE_HZ`. The class list is written in `directory`."""
    source = open_recording(CAMVID_DRIVE / "images")
    frames = [Frame(frame.image, 10**9 + index * 10**9 // FRAME_RATE_HZ) for index, frame in source]
    frame_loaders = [lambda frame=frame: frame for frame in frames]
    recording = Recording(source.path, len(frames), lambda: iter(frame_loaders), source.stems)
    classes_path = directory / "classes.txt"
    classes_path.write_text("\n".join(CLASS_NAMES))
    return LabeledSequence(
        "CamVid", recording, read_ground_truth(CAMVID_DRIVE / "labels", recording, classes_path, VOID_ID)
    )


def record_masks(sequence: LabeledSequence, gaze_x: float, gaze_y: float) -> RecordedMasks:
    session = build_session(load_settings(gaze_x=gaze_x, gaze_y=gaze_y))
    return {frame.stamp: session.step(frame) for _, frame in sequence.recording}


def teach_prior_classes(settings: Settings) -> None:
    recogniser = Recogniser(settings)
    for name in PRIOR_CLASSES:
        images = []
        recording_indices = []
        for recording_index, drive in enumerate(TRAINING_DRIVES):
            for path in list_images(DATA / "camvid_crops" / name / drive)[::2]:
                images.append(read_image(path))
                recording_indices.append(recording_index)
        recogniser.teach(name, images, recording_indices)


def copy_settings_store(settings: Settings, destination: Path) -> Settings:
    """Return `settings` with a copy of its store, so that one run's lessons do not affect another."""
    copy_store(settings.store_path, destination)
    return settings.model_copy(update={"store": str(destination)})


def iterate_observations(
    settings: Settings, sequence: LabeledSequence, masks: RecordedMasks
) -> Iterator[tuple[int, Frame, int, Observation]]:
    """Yield each frame's index, the frame, and the track id (0 for none) and observation at the gaze point."""
    for index, frame in sequence.recording:
        objects = [SeenObject(track_id, State.PENDING, mask) for track_id, mask in masks[frame.stamp].items()]
        gazed_object, observation = find_gazed_object(objects, index, frame, settings)
        yield index, frame, gazed_object.track_id if gazed_object else 0, observation


def classify_along_tracks(settings: Settings, sequence: LabeledSequence, masks: RecordedMasks) -> SequenceMetrics:
    pipeline = Pipeline(settings)
    pipeline.tracking = cast(TrackingSession, ReplaySession(masks))
    metrics = SequenceMetrics("", PRIOR_CLASSES)
    list(evaluate_sequence(pipeline, sequence, metrics))
    return metrics


def classify_once_per_track(settings: Settings, sequence: LabeledSequence, masks: RecordedMasks) -> SequenceMetrics:
    """Follow the thesis's Figure 14: classify a new mask once; its track keeps that label, or the operator's."""
    recogniser = Recogniser(settings)
    metrics = SequenceMetrics("", PRIOR_CLASSES)
    track_labels = {}
    for index, frame, track_id, observation in iterate_observations(settings, sequence, masks):
        metrics.frames_read += 1
        ground_truth = sequence.truth.get_truth(observation)
        if not ground_truth:
            continue
        crop = extract_crop(frame.image, observation.mask)
        if observation.mask and track_id not in track_labels:
            track_labels[track_id] = recogniser.classify(crop).label
        label = track_labels[track_id] if observation.mask else None
        asks_operator = bool(observation.mask and not label)
        metrics.add(ground_truth, FramePrediction(index, track_id, label or UNKNOWN, 0.0, asks_operator), bytes)
        if asks_operator:
            track_labels[track_id] = recogniser.teach(ground_truth.label, [crop]).name
    return metrics


def annotate_sequence(
    settings: Settings, sequence: LabeledSequence, masks: RecordedMasks, output_directory: Path
) -> AnnotationResult:
    """Simulate an operator who answers each question with the ground truth of its thumbnail's frame."""
    database = AnnotationDatabase(output_directory, {})
    observations = {index: observation for index, _, _, observation in iterate_observations(settings, sequence, masks)}
    list(
        TrackletExtractor(database, settings, cast(TrackingSession, ReplaySession(masks))).extract_tracklets(
            sequence.recording
        )
    )
    labeler = TrackletLabeler(database, Recogniser(settings))
    typed_name_count = 0
    while questions := labeler.list_questions():
        tracklet_id = questions[0][0].id
        frame_index = database.find_nearest_mask(tracklet_id, labeler.get_thumbnail(tracklet_id).stamp)[0]
        if ground_truth := sequence.truth.get_truth(observations[frame_index]):
            labeler.apply_answers({tracklet_id: ground_truth.label})
            typed_name_count += 1
        else:
            labeler.dismiss_tracklet(tracklet_id)
    is_correct = []
    for frame_index, detections in database.iterate_detections():
        for tracklet_id, *_ in detections:
            known_class = labeler.tracklets[tracklet_id].known_class
            if known_class and (ground_truth := sequence.truth.get_truth(observations[frame_index])):
                is_correct.append(known_class.name == ground_truth.label)
    return AnnotationResult(typed_name_count, len(is_correct), sum(is_correct))


def compare_recognisers(
    directory: Path, profiles: dict[str, Settings], sequence: LabeledSequence, runs: list[RecordedMasks]
) -> None:
    rows = []
    for name, profile, classify_sequence in (
        ("default, along tracks", "default", classify_along_tracks),
        ("thesis, along tracks", "thesis", classify_along_tracks),
        ("thesis, once per track", "thesis", classify_once_per_track),
    ):
        run_metrics = [
            classify_sequence(copy_settings_store(profiles[profile], directory / f"{name} {index}"), sequence, masks)
            for index, masks in enumerate(runs)
        ]
        summary = summarize_sequences(run_metrics)
        counts = [summary[key] for key in ("frames", "wrong_frames", "unknown_frames", "lost_frames", "questions")]
        rows.append((name, *counts, 100 * summary["accuracy"]))
    print_table(("Recogniser", "Frames", "Misclassified", "Unknown", "Lost", "Questions", "Correct (%)"), rows)


def measure_annotation(
    directory: Path, prior_settings: Settings, sequence: LabeledSequence, runs: list[RecordedMasks]
) -> None:
    empty_settings = load_settings(store=str(directory / "empty"))
    rows = []
    for name, settings in (("Four classes taught beforehand", prior_settings), ("No classes", empty_settings)):
        results = []
        for index, masks in enumerate(runs):
            run_settings = copy_settings_store(settings, directory / f"{name} {index}.sqlite3")
            results.append(annotate_sequence(run_settings, sequence, masks, directory / f"{name} {index}"))
        typed_count, labeled_count, correct_count = map(sum, zip(*results, strict=True))
        frames_per_name = labeled_count / max(typed_count, 1)
        rows.append((name, typed_count, labeled_count, frames_per_name, 100 * correct_count / labeled_count))
    print_table(("Annotation", "Names typed", "Frames labelled", "Frames per name", "Correct (%)"), rows)


def main(directory: Path) -> None:
    sequence = load_sequence(directory)
    runs = [record_masks(sequence, *point) for point in GAZE_POINTS]
    thesis_overrides: dict[str, Any] = {
        key: value for key, value in read_profile("thesis").items() if key in RecognitionSettings.model_fields
    }
    thesis_overrides["accelerate"] = True
    profiles = {
        "default": load_settings(store=str(directory / "default")),
        "thesis": load_settings(store=str(directory / "thesis"), **thesis_overrides),
    }
    for settings in profiles.values():
        teach_prior_classes(settings)
    compare_recognisers(directory, profiles, sequence, runs)
    measure_annotation(directory, profiles["default"], sequence, runs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
