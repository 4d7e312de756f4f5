"""From a corpus to its distinct words and their counts, which is all that training needs."""
