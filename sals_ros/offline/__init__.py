"""Running the pipeline over a recording and writing its results."""
