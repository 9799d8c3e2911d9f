"""Local search that lowers the volume, under a penalty on overload."""
