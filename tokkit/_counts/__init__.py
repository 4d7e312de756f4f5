"""From a corpus to its distinct words and their counts, which is all that training needs.

`counting.py` counts a corpus into `Words` (`words.py`), the arrays that the trainers take.
`WordCounts` (`word_counts.py`) is their public form, and `counts_file.py` saves and loads it.
"""
