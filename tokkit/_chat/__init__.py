"""Turns a conversation into ids, and marks those that the model would have to generate.

    messages  ->  pieces  ->  text and turns  ->  ids and mask

1. `messages.py` copies the messages, and labels each text in them as a `Field`.
2. `templates.py` compiles the model's Jinja template, and `sandbox.py` runs it within limits. Its
   output is a list of *pieces* (`pieces.py`): strings whose classes say where they came from.
3. `layout.py` joins the pieces, and notes where each message went. `turns.py` finds in that text
   where the model's own part of each turn starts and ends.
4. `encoding.py` encodes the text, and maps those positions to tokens.
"""
