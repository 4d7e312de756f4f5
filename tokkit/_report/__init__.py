"""Compares tokenizers on corpora, and shows the result as a table, as JSON or as an HTML page.

`evaluating.py` is the entry. It has `tallies.py` read each corpus once, and `candidate.py` measure
each tokenizer on each block. `figures.py` computes the findings from the sums. `report.py` shows
them, with `tables.py` and `page.py`. Apart from these, `inspecting.py` describes one tokenizer.
"""
