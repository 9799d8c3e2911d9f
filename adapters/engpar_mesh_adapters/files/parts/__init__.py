"""Partitions in files: label files, the part of every point and cell, and `.pvtu` sets."""
