"""Graph algorithms other than partitioning."""
