"""The parts of `LiveOperator`, each over one aspect of the running graph."""
