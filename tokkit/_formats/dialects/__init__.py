r"""Translates patterns between Python's `regex` and the engines of other libraries.

If two engines read a pattern differently, they find different words, and so different ids. A
pattern is therefore cut into constructs (`constructs.py`), and each is kept, rewritten or refused:

    kept        \p{L}  \s  [a-z]  (?:  {1,3}    It is known to mean the same in all the engines.
    rewritten   $  \Z                           The other engine has an exact equivalent.
    refused     \B  \1  (?m)  {,3}              Everything else is refused, harmless or not.

`structure.py` refuses constructs that are safe alone, but not in the way that they are combined.
`oniguruma.py` translates for tokenizer.json, with `from_oniguruma.py`, and
`fancy_regex.py` for tiktoken.

A loaded pattern may be hostile, so all of this must take linear time. That is why many repeats in
the expressions here are possessive (`*+`), and why a class is a construct even if it is never
closed.
"""
