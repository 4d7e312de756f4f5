"""Compiles any ordinary pattern into automata that numpy runs over a block.

A regex engine finds a match by trying one way and backing up if it fails. Two passes over the text
give the same matches without backing up:

1. The *backward* automaton reads the text from its end. Its state at each character says which
   ways through the pattern will succeed from there.
2. The *forward* automaton reads those states from the start. At each choice it takes the first
   way that is known to succeed, which is the way that the regex engine would end up with. When a
   match ends, the next one begins, and it marks a word start.

The files, in the order that a parsed pattern goes through them:

- `nfa.py` turns it into a graph of choices, and refuses what the automata can't do.
- `alphabet.py` groups the characters that it can't tell apart.
- `machines.py` builds the two automata from the graph, and finds where they allow cuts.
- `tables.py` rewrites them to read two bytes of a block at each step.
- `lanes.py` runs a table of states over many parts of a block at once.
- `automata.py` puts these together, for one pattern or for a chain.
"""
