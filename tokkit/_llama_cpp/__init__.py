"""Converts a whole model for llama.cpp. `converting.py` starts `run_converter.py`."""
