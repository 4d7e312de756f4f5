"""The compiled code, apart from `tokkit/_merge.pyx`. A kernel takes arrays and returns arrays.

Each `.pyx` file is a module, and its `.pyi` file gives its types. A `.pxd` file without a `.pyx`
holds one data structure, as a struct and its functions, which are compiled into its users.

- Reading text: `utf8`.
- Counting words: `word_table`.
- Merging: `word_array`, and the parts of `Merger`: `token_table`, `pair_index` (made of
  `pair_table` and `position_pool`), `pair_scan`, `pair_heap`, `neighbours` and `team`.
- Encoding: `encoder` with its `word_cache`, `bpe_segmenter` with its `min_tree`,
  `unigram_segmenter` and `wordpiece_segmenter` with their `trie`, `piece_segmenter` around any of
  those, and `decoder`.
- Loading a rank file: `rank_lines` and `last_pairs`.
- Training Unigram: `substring_finder`, `lattice` and `shortest_paths`.
- Loading shards: `packing`.
- Shared: `native`, `word_keys` and `dropout`.
"""
