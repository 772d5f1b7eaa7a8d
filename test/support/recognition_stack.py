"""Track classification, the unknown queue and labeling, composed as in the classifier node."""

from itertools import groupby

import numpy as np
from scenes import load_photo, sample_views

from sals_ros.recognition.labeling import LabelingService
from sals_ros.recognition.recogniser import Recogniser
from sals_ros.recognition.track_classifier import TrackClassifier
from sals_ros.recognition.unknown_queue import UnknownQueue

FRAME_PERIOD_NS = 10**9 // 15


class RecognitionStack:
    def __init__(self, settings):
        self.recogniser = Recogniser(settings)
        self.queue = UnknownQueue(self.recogniser)
        self.classifier = TrackClassifier(self.recogniser.learner, lambda: self.recogniser.snapshot, queue=self.queue)
        self.labeling = LabelingService(self.recogniser, self.classifier, self.queue)
        self.stamp = 0

    def run_track(self, track_id, crops, flush=True):
        """Process one frame per crop and return the track's labels."""
        labels = []
        for crop in crops:
            self.stamp += FRAME_PERIOD_NS
            self.last_result = self.classifier.classify_tracks(self.stamp, {track_id: crop})[track_id]
            labels.append(self.last_result.prediction.label)
        if flush:
            self.queue.try_flush()
        return labels

    def classify_photos(self, *names):
        return [self.recogniser.classify(sample_views(name, 1, 9)[0]).label for name in names]


def build_sliding_crops(*surfaces):
    """Return crops that slide along a strip of `surfaces`. Each transition takes about a second."""
    strip = np.vstack([load_photo(name) for name in surfaces])
    return [strip[top : top + 280, 100:380] for top in range(0, len(strip) - 280, 16)]


def collapse_repeats(labels):
    return [label for label, _ in groupby(labels)]
