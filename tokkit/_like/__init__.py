# ruff: noqa  # BRIDGE
