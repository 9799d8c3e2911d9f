"""The N-graph: construction, validity, ghost exchange and migration."""
