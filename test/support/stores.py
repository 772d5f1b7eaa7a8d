"""Helpers for tests of class stores."""

import os
from itertools import count
from pathlib import Path

import numpy as np
from scenes import load_photo

from sals_ros.core.frame import limit_size
from sals_ros.recognition.classifiers.column import Column
from sals_ros.recognition.storage.class_store import ClassStore, Lesson, StoredView
from sals_ros.recognition.storage.database import UNDO_DEPTH

STORED_DIRECTORY = Path(__file__).parents[1] / "stored"
COLUMN = Column({"w": np.arange(4, dtype=np.float32)}, 0.5, np.inf)


def add_lesson(store, name, view_count=3, crop_bytes=100, max_views=8):
    lesson = Lesson(name, [StoredView(0, os.urandom(crop_bytes)) for _ in range(view_count)])
    return store.add_lessons(f"learned {name}", [(lesson, COLUMN)], "test", max_views)[0]


def read_contents(store):
    return [(known, store.get_lesson(lesson_id)) for lesson_id, known in store.get_lessons().items()]


def expire_undo_history(store):
    store.database.query("PRAGMA synchronous = OFF")
    for _ in range(UNDO_DEPTH):
        with store.database.record_action("no change"):
            pass


def classify_photos(recogniser):
    return [recogniser.classify(limit_size(load_photo(name), 128)).label for name in ("chelsea", "coffee", "rocket")]


def add_lessons_forever(path, prefix, sender):
    """Run in a spawned process, which cannot import a test module. Send each committed lesson's name."""
    store = ClassStore(path)
    for index in count():
        add_lesson(store, f"{prefix} {index}", crop_bytes=20_000)
        sender.send(f"{prefix} {index}")
