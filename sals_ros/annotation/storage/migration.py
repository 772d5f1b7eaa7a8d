"""Migration from format 1, which did not record the tracklet that each lesson was taught from."""

import cv2
import numpy as np

from sals_ros.annotation.storage.database import FORMAT, AnnotationDatabase, TaughtLesson
from sals_ros.core.frame import resize_image
from sals_ros.recognition.crop_codec import decode_crop
from sals_ros.recognition.storage.class_store import ClassStore

THUMBNAIL_SIZE = (16, 16)
MAX_MEAN_DIFFERENCE = 1.0  # grey levels, between two JPEG encodings of one crop


def migrate_database(database: AnnotationDatabase, store: ClassStore) -> None:
    """Attribute each lesson to the tracklet that has its first crop. A lesson of the initial store matches none."""
    if database.get_format() == FORMAT:
        return
    tracklets = database.list_tracklets()
    with database.transaction():
        for lesson_id in {tracklet.lesson_id for tracklet in tracklets} & store.get_lessons().keys():
            lesson_crop = decode_crop(store.get_lesson(lesson_id).views[0].crop)
            difference, tracklet_id = min(
                (measure_difference(view.crop, lesson_crop), tracklet.id)
                for tracklet in tracklets
                if tracklet.lesson_id == lesson_id
                for view in database.get_views(tracklet.id)
            )
            if difference <= MAX_MEAN_DIFFERENCE:
                database.save_taught_lesson(tracklet_id, TaughtLesson(lesson_id, None))
        database.save_current_format()


def measure_difference(crop: np.ndarray, lesson_crop: np.ndarray) -> float:
    """Return the mean absolute difference in grey levels. `lesson_crop` may have been downscaled for storage."""
    images = (resize_image(crop, lesson_crop.shape[1], lesson_crop.shape[0]), lesson_crop)
    first, second = (cv2.resize(image[..., :3], THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) for image in images)
    return float(cv2.absdiff(first, second).mean())
