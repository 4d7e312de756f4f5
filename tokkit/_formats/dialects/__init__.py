r"""Translates patterns between Python's `regex` and the engines of other libraries.

If two engines read a pattern differently, they find different words, and so different ids. A
pattern is therefore parsed (`_pretokenize/regex_syntax.py`), and each construct in its tree is
kept, rewritten or refused:

    kept        \p{L}  \s  [a-z]  (?:  {1,3}    It is known to mean the same in all the engines.
    rewritten   $  \Z                           The other engine has an exact equivalent.
    refused     \B  \1  (?m)  {,3}              Everything else is refused, harmless or not.

`oniguruma.py` translates for tokenizer.json, and `fancy_regex.py` for tiktoken. `checks.py` has
what they share. A loaded pattern may be hostile, so all of this must take linear time.
"""
