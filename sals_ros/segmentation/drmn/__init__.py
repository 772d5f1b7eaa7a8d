"""One segmentation network for all of a robot's sensors: a Disjoint Relevance Mapping Network."""
