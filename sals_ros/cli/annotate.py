"""`sals annotate`."""

import sys
import threading
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from sals_ros.cli.options import (
    Device,
    FrameRate,
    Profile,
    SettingOverrides,
    Source,
    Store,
    Topic,
    build_settings,
    report_missing_store,
    show_progress,
)


def annotate(
    source: Source,
    out: Annotated[Path, typer.Option(help="Directory for the labels, and for the annotation database.")],
    topic: Topic = None,
    frame_rate: FrameRate = None,
    names: Annotated[Path | None, typer.Option(metavar="CSV", help="Labels by frame, time or question id.")] = None,
    auto: Annotated[bool, typer.Option("--auto", help="Label everything, not only what the gaze follows.")] = False,
    console: Annotated[
        bool | None,
        typer.Option(
            help="Review in the web console. Default: on a terminal, if questions are open and there is no --names."
        ),
    ] = None,
    profile: Profile = "default",
    device: Device = None,
    store: Store = None,
    overrides: SettingOverrides = None,
) -> None:
    """Label a recording, asking for a name once for each unknown object. Run it again to resume.

    It starts from a copy of the class store.
    """
    from sals_ros.annotation.answers import NAMES_SOURCE, read_answers
    from sals_ros.annotation.extraction import TrackletExtractor
    from sals_ros.annotation.labeling import TrackletLabeler
    from sals_ros.annotation.output_files import open_annotation_directory
    from sals_ros.annotation.questions import QuestionFile
    from sals_ros.annotation.results import STORE_NAME, write_results
    from sals_ros.annotation.storage.database import AnnotationDatabase, describe_job
    from sals_ros.console.annotation.review import AnnotationReview
    from sals_ros.console.annotation.server import serve_review
    from sals_ros.io.recording import open_recording
    from sals_ros.recognition.recogniser import Recogniser
    from sals_ros.recognition.storage.database import copy_store

    recording = open_recording(source, topic, frame_rate)
    settings = build_settings(profile, overrides, device=device, store=store, mode="auto" if auto else None)
    if names:
        read_answers(names, recording, None)
    if not (store_copy := out / STORE_NAME).exists():
        report_missing_store(store, settings)
    with ExitStack() as stack:
        outputs = stack.enter_context(open_annotation_directory(out, recording, filter(None, [names])))
        database = AnnotationDatabase(out, describe_job(settings))
        stack.enter_context(closing(database))
        database.bind_recording(recording, frame_rate)
        question_file = QuestionFile(outputs, recording)
        if not store_copy.exists():
            copy_store(settings.store_path, store_copy)
        settings = settings.model_copy(update={"store": str(store_copy)})
        if not database.is_extraction_complete():
            remaining_count = recording.frame_count - database.get_next_frame_index()
            indices = TrackletExtractor(database, settings).extract_tracklets(recording)
            list(show_progress(indices, "Tracking", remaining_count))
        labeler = TrackletLabeler(database, Recogniser(settings))
        if names and (skipped_count := labeler.apply_answers(read_answers(names, recording, database), NAMES_SOURCE)):
            print(f"Kept {skipped_count} later correction(s) of the labels in {names}.")
        question_file.apply_new_answers(labeler)
        write_files = partial(write_results, labeler, recording, outputs, question_file, show_progress)
        summary = None
        if console or (console is None and sys.stdout.isatty() and not names and labeler.list_questions()):
            review = AnnotationReview(labeler, recording, settings, write_files)
            finished = threading.Event()
            with serve_review(review, finished, settings) as address, suppress(KeyboardInterrupt):
                print(f"Review and name the objects at {address} (Finish or Ctrl-C writes the results)", flush=True)
                finished.wait()
            summary = review.summary
        summary = summary or write_files()
    print(summary.headline, *summary.notes, sep="\n")
