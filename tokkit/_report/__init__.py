"""Compares tokenizers on corpora, and shows the result as a table, as JSON or as an HTML page.

- `evaluating.py` wraps each tokenizer in a `Candidate` (`candidate.py`).
- `tallies.py` reads each corpus once, at cuts that suit all the candidates (`cuts.py`). It adds up
  their token counts, and the whitespace-separated words (`words.py`).
- `figures.py` and `curve.py` compute the figures, and `samples.py` encodes a short text to show.
  `findings.py` holds all of these, and lays them out as JSON.
- `Report` (`report.py`) shows the findings. `tables.py` makes the tables for both `terminal.py` and
  `page.py`, and the page also uses `plots.py` and `style.py`.
"""
