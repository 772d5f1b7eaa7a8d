"""`questions.csv`, which `sals annotate` writes and the user edits, possibly while the command runs."""

from sals_ros.annotation.answers import read_answers
from sals_ros.annotation.frame_cache import FrameCache
from sals_ros.annotation.labeling import Tracklet, TrackletLabeler
from sals_ros.annotation.rendering import draw_question
from sals_ros.core.errors import SalsError
from sals_ros.core.frame import encode_jpeg
from sals_ros.io.csv_io import open_csv_writer, parse_integer, read_rows, unescape_cell
from sals_ros.io.outputs.directory import OutputDirectory
from sals_ros.io.recording import Recording

QUESTIONS_NAME = "questions.csv"
COLUMNS = ("thing", "label", "picture", "frames")


class QuestionFile:
    def __init__(self, outputs: OutputDirectory, recording: Recording) -> None:
        self.path = outputs.path / QUESTIONS_NAME
        self._outputs = outputs
        self._recording = recording
        self._applied_content: bytes | None = None

    def apply_new_answers(self, labeler: TrackletLabeler) -> None:
        """Apply the answers that were saved since the previous call."""
        self._applied_content = self._read_content()
        if self.path.exists():
            labeler.apply_answers(read_answers(self.path, self._recording, None), QUESTIONS_NAME)

    def write_questions(self, labeler: TrackletLabeler) -> bool:
        """List the open questions, and back up an edited file. Notes in extra columns stay with their questions.

        Return False and change nothing if the file is an input, or was saved after `apply_new_answers`.
        """
        questions = [tracklet for tracklet, _ in labeler.list_questions()]
        images = self._encode_images(labeler, questions)  # before the check below, since it reads the recording
        if self._outputs.is_input(QUESTIONS_NAME) or self._read_content() != self._applied_content:
            return False
        notes = self._read_notes()
        note_columns = list(next(iter(notes.values()), ()))
        if self._outputs.find_conflict(QUESTIONS_NAME):
            self._outputs.back_up_file(QUESTIONS_NAME)
        with self._outputs.stage_files([QUESTIONS_NAME, "questions/*"]) as staging:
            if questions:
                (staging / "questions").mkdir()
                with open_csv_writer(staging / QUESTIONS_NAME, (*COLUMNS, *note_columns)) as rows:
                    for tracklet in questions:
                        image_name = f"questions/{tracklet.id}.jpg"
                        (staging / image_name).write_bytes(images[tracklet.id])
                        rows.writerow(
                            [tracklet.id, "", image_name, tracklet.frame_count, *notes.get(tracklet.id, {}).values()]
                        )
        with labeler.database.transaction():
            labeler.database.delete_applied_answers(QUESTIONS_NAME)
        return True

    def _encode_images(self, labeler: TrackletLabeler, tracklets: list[Tracklet]) -> dict[int, bytes]:
        images = {}
        frames = FrameCache(self._recording)
        for tracklet in sorted(tracklets, key=lambda tracklet: tracklet.key_frame_index):
            _, mask = labeler.database.get_detections(tracklet.key_frame_index)[tracklet.id]
            images[tracklet.id] = encode_jpeg(draw_question(frames.read_frame(tracklet.key_frame_index).image, mask))
        return images

    def _read_content(self) -> bytes | None:
        return self.path.read_bytes() if self.path.exists() else None

    def _read_notes(self) -> dict[int, dict[str, str]]:
        """Return the cells of the user's own columns, by question id."""
        notes = {}
        for _, cells in read_rows(self.path, [COLUMNS[:2]]) if self.path.exists() else ():
            try:
                question_id = parse_integer(unescape_cell(cells["thing"]))
            except SalsError:  # a comment row, which the backup keeps
                continue
            notes[question_id] = {column: text for column, text in cells.items() if column not in COLUMNS}
        return notes
