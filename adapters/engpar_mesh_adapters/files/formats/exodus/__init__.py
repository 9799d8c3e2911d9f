"""Exodus II, a convention for netCDF files: reading one, and copying it with a partition."""
