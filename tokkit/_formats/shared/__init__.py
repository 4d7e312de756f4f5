"""What the formats are written with.

- `support.py` says what a format can hold, and refuses the rest.
- `vocabularies.py` converts tokens and merges to and from the names that files give them.
- `templates.py` reads and writes a template with its settings.
- `files.py` reads files and JSON, and names the file in an error.
"""
