"""What transformers keeps beside a vocabulary, and what its tokenizer classes make of that.

- `side_files.py` reads tokenizer_config.json and the other side files.
- `settings.py` applies them to a loaded model, and writes tokenizer_config.json for a saved one.
- `classes.py` has each class's default settings.
- `rebuilding.py` has the pipeline and the template that each class builds.
"""
