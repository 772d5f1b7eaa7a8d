"""Writing an annotation's results, and the summary that the terminal and the console show."""

from pathlib import Path
from typing import NamedTuple

from sals_ros.annotation.export import OVERLAY_NAME, export_annotation
from sals_ros.annotation.labeling import MIN_QUESTION_FRAMES, TrackletLabeler
from sals_ros.annotation.output_files import EXPORT_PATTERNS
from sals_ros.annotation.questions import QUESTIONS_NAME, QuestionFile
from sals_ros.core.progress import Progress
from sals_ros.io.outputs.directory import OutputDirectory
from sals_ros.io.recording import Recording

STORE_NAME = "classes.sqlite3"
FILE_DESCRIPTIONS = {
    OVERLAY_NAME: "Every frame with its masks and names",
    "labels.csv": "The label of the gazed object in each frame, for sals eval bag",
    "coco.json": "Run-length masks and boxes",
    "images/": "The labelled frames",
    "labels/": "Their label images, for sals drmn learn",
    "classes.txt": "The class names, by label id",
    "crops/": "Crops by class, for sals teach",
    STORE_NAME: "The class store with this annotation's lessons",
    QUESTIONS_NAME: "The open questions",
    "questions/": "An image for each open question",
}


class ResultSummary(NamedTuple):
    headline: str
    notes: list[str]
    files: dict[str, str]  # descriptions by absolute path


def write_results(
    labeler: TrackletLabeler,
    recording: Recording,
    outputs: OutputDirectory,
    question_file: QuestionFile,
    progress: Progress,
) -> ResultSummary:
    question_file.apply_new_answers(labeler)
    with outputs.stage_files(EXPORT_PATTERNS) as staging:
        labeled_count = sum(progress(export_annotation(labeler, recording, staging), "Writing", recording.frame_count))
    is_rewritten = question_file.write_questions(labeler)
    notes = explain_unlabeled_tracklets(labeler)
    if not is_rewritten:
        notes.append(
            f"{question_file.path} is not rewritten: it is an input, or was saved meanwhile. The next run reads it."
        )
    if question_count := len(labeler.list_questions()):
        notes.append(
            f"{question_count} still unknown: fill in {question_file.path} and run this again, or add --console."
        )
    headline = f"{labeled_count} frames are labelled in {outputs.path}; the masks are model-labelled."
    return ResultSummary(headline, notes, describe_files(outputs.path.resolve()))


def describe_files(directory: Path) -> dict[str, str]:
    return {f"{directory}/{name}": text for name, text in FILE_DESCRIPTIONS.items() if (directory / name).exists()}


def explain_unlabeled_tracklets(labeler: TrackletLabeler) -> list[str]:
    """Return the reasons for missing labels, other than open questions."""
    if not labeler.tracklets:
        return ["No object was tracked. Select one in the console (--console), or use --auto in a new directory."]
    unlabeled = [tracklet for tracklet in labeler.tracklets.values() if not tracklet.known_class]
    notes = []
    if short_count := sum(item.frame_count < MIN_QUESTION_FRAMES and not item.is_dismissed for item in unlabeled):
        notes.append(
            f"Unlabelled because a track of fewer than {MIN_QUESTION_FRAMES} frames raises no question: "
            f"{short_count} of {len(labeler.tracklets)} objects. Name them in the console (--console) or with --names."
        )
    if dismissed_count := sum(item.is_dismissed for item in unlabeled):
        notes.append(f"Left unlabelled on request: {dismissed_count} of {len(labeler.tracklets)} objects.")
    return notes
