"""Measures, partitioning and balancing. All of it changes labels and moves no data."""
