"""Minimum cuts between pairs of parts, which see further than moves of single vertices."""
