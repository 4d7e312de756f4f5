"""Fuzz targets. Each module has `check(choices)`, which raises on a fault."""
