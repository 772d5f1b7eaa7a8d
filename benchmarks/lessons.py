"""Teaching and classification time, with 10 and with 1,000 classes: python -m benchmarks.lessons"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks.inputs import fill_store, list_texture_images
from benchmarks.report import print_table
from sals_ros.core.settings import load_settings
from sals_ros.evaluation.benchmark.timing import measure_median_ms
from sals_ros.io.image_paths import read_image
from sals_ros.recognition.recogniser import Recogniser

CLASS_COUNTS_BY_PROFILE = {"thesis": [10], "default": [10, 1000]}
TABLE_HEADER = (
    "Profile",
    "Classes",
    "Lesson of ten images (ms)",
    "Classification (ms)",
    "Opening the store (ms)",
    "MB per class",
)


def main(directory: Path) -> None:
    images = [read_image(path) for path in list_texture_images()[::2]]
    rows = []
    for profile, class_counts in CLASS_COUNTS_BY_PROFILE.items():
        settings = load_settings(profile, store=str(directory / profile))
        recogniser = Recogniser(settings)
        for class_count in class_counts:
            fill_store(recogniser, class_count)
            megabytes_per_class = settings.store_path.stat().st_size / class_count / 1e6
            classify_ms = measure_median_ms(partial(recogniser.classify, image) for image in images[:30])
            teach_ms = measure_median_ms(
                partial(recogniser.teach, f"new {class_count} {index}", images[40 * index :][:10]) for index in range(5)
            )
            open_ms = measure_median_ms([partial(Recogniser, settings)])
            cells = (f"{teach_ms:.0f}", f"{classify_ms:.1f}", f"{open_ms:.0f}", f"{megabytes_per_class:.2f}")
            rows.append((profile, class_count, *cells))
    print_table(TABLE_HEADER, rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
