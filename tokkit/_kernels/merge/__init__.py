"""The data structures of BPE training. Start at `tokkit/_merge.pyx`, which uses them."""
