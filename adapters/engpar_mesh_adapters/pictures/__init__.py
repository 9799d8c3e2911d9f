"""Pictures of a partition."""
