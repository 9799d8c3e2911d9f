"""Measuring the final labels on the caller's graph, and explaining a miss."""
