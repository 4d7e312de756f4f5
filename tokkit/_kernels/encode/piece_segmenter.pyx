"""Lets a segmenter that works on bytes serve a vocabulary that lacks some characters.

The inner segmenter is given *placeholders*: extra tokens, with ids above all real ones, that can
spell any bytes. Whatever it spells with those is unknown to the vocabulary. This kernel then
replaces them, with the byte tokens if the model has byte fallback, and else with the unknown token.
If `ü` (C3 BC) has no token:

    inner segmenter     f   (C3)    (BC)    r
    byte fallback       f   <0xC3>  <0xBC>  r
    unknown token       f   <unk>           r
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memmove

from tokkit._kernels.encode.encoder cimport Scratch, Segmenter, Word
from tokkit._kernels.common.native cimport checked, no_token_for


cdef enum:
    GROUP = 128  # how many words go to the inner segmenter together
    SPACE = 32


@cython.final
cdef class PieceSegmenter(Segmenter):
    """`lengths` has the length in bytes of each of the inner segmenter's tokens.

    - `byte_ids` is empty, or has the id of the token for each byte.
    - `unknown` is -1 if there is no such token. With `fuse_unknown`, one serves for a whole run of
      characters. With `of_bytes`, each byte counts as a character.
    - With `skip_spaces`, the spaces at the start of a word get no token.
    - With `mark_end`, the inner segmenter sees a space after each word. Alone, it gets no token.
    - `aliases` has an id for each of the first placeholders, which that one then becomes.
    """

    cdef Segmenter inner
    cdef const int32_t[::1] lengths
    cdef const int32_t[::1] byte_ids
    cdef const int32_t[::1] aliases
    cdef int32_t first_placeholder, unknown
    cdef bint fuse_unknown, of_bytes, skip_spaces, mark_end

    def __cinit__(
        self,
        Segmenter inner not None,
        lengths not None,
        int32_t first_placeholder,
        byte_ids not None,
        *,
        int32_t unknown,
        bint fuse_unknown,
        bint of_bytes,
        bint skip_spaces,
        bint mark_end,
        aliases=(),
    ):
        self.aliases = np.array(aliases, np.int32)
        if np.min(self.aliases, initial=0) < 0:
            raise ValueError("an alias must be an id")
        self.inner, self.lengths, self.byte_ids = inner, np.array(lengths), np.array(byte_ids)
        if self.byte_ids.shape[0] not in (0, 256) or np.min(self.byte_ids, initial=0) < 0:
            raise ValueError("byte_ids must be empty, or have an id for each byte")
        self.first_placeholder, self.unknown = first_placeholder, unknown
        self.fuse_unknown, self.of_bytes = fuse_unknown, of_bytes
        self.skip_spaces, self.mark_end = skip_spaces, mark_end

    cdef Py_ssize_t segment(
        self, const uint8_t* text, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil:
        cdef Word word = self.trimmed(Word(text, length, ids, 0))
        if word.length:
            self.segment_alone(&word, scratch, NULL)
        return word.count

    cdef int segment_many(self, Word* words, Py_ssize_t count, Scratch* scratch) except -1 nogil:
        if self.mark_end:
            return Segmenter.segment_many(self, words, count, scratch)
        cdef Word[GROUP] group
        cdef Py_ssize_t[GROUP] numbers
        cdef Py_ssize_t i, size, done = 0
        while done < count:
            size = 0
            while size < GROUP and done < count:
                group[size], numbers[size], words[done].count = self.trimmed(words[done]), done, 0
                size += group[size].length > 0
                done += 1
            self.inner.segment_many(group, size, scratch)
            for i in range(size):
                if self.has_placeholder(&group[i]):
                    self.replace_placeholders(&group[i], group[i].length, NULL)
                words[numbers[i]].count = group[i].count
        return 0

    cdef inline Word trimmed(self, Word word) noexcept nogil:
        while self.skip_spaces and word.length and word.text[0] == SPACE:
            word.text += 1
            word.length -= 1
        return word

    cdef int segment_alone(self, Word* word, Scratch* scratch, int64_t* ends) except -1 nogil:
        cdef Word marked = word[0]
        cdef uint8_t* memory = NULL
        cdef bint needs_ends
        if self.mark_end:  # The mark needs room for one more byte, and for one more id.
            marked.length += 1
            memory = <uint8_t*>checked(malloc(5 * marked.length))
            marked.ids, marked.text = <int32_t*>memory, memory + 4 * marked.length
            memcpy(<uint8_t*>marked.text, word.text, word.length)
            memory[5 * marked.length - 1] = SPACE
        try:
            marked.count = self.inner.segment(marked.text, marked.length, marked.ids, scratch)
            # WordPiece's unknown token has no length, but it stands alone and so needs no end.
            needs_ends = ends != NULL and marked.count > 1
            if needs_ends or self.mark_end or self.has_placeholder(&marked):
                self.replace_placeholders(&marked, word.length, ends)
            word.count = marked.count
            memmove(word.ids, marked.ids, word.count * sizeof(int32_t))
        finally:
            free(memory)
        return 0

    cdef inline bint has_placeholder(self, const Word* word) noexcept nogil:
        cdef int32_t token, greatest = 0
        for token in word.ids[:word.count]:
            greatest = max(greatest, token)
        return greatest >= self.first_placeholder

    cdef int replace_placeholders(
        self, Word* word, Py_ssize_t unmarked_length, int64_t* ends
    ) except -1 nogil:
        """The ids are first moved to the end of their room, so the new ones never overtake them."""
        cdef int32_t* old = word.ids + word.length - word.count
        cdef Py_ssize_t i, end, start = 0, count = 0
        cdef bint after_unknown = False
        cdef int32_t token
        memmove(old, word.ids, word.count * sizeof(int32_t))
        for i in range(word.count):
            token = old[i]
            end = start + (self.lengths[token] if 0 <= token < self.lengths.shape[0] else 0)
            if not start < end <= word.length - (word.count - 1 - i):
                with gil:
                    raise ValueError("the lengths are not those of the inner segmenter's tokens")
            if 0 <= <int64_t>token - self.first_placeholder < self.aliases.shape[0]:
                token = self.aliases[token - self.first_placeholder]
            while start < min(end, unmarked_length):
                if token < self.first_placeholder:
                    word.ids[count], start = token, min(end, unmarked_length) - 1
                elif self.byte_ids.shape[0]:
                    word.ids[count] = self.byte_ids[word.text[start]]
                elif after_unknown and (self.fuse_unknown or self.continues(word.text[start])):
                    count -= 1  # The unknown token before this byte takes it in.
                else:
                    word.ids[count] = self.unknown_for(word.text[start])
                after_unknown = token >= self.first_placeholder
                start += 1
                if ends != NULL:
                    ends[count] = start
                count += 1
            start = end
        word.count = count
        return 0

    cdef inline bint continues(self, uint8_t byte) noexcept nogil:
        return not self.of_bytes and byte & 0xC0 == 0x80

    cdef inline int32_t unknown_for(self, uint8_t byte) except -1 nogil:
        if self.unknown < 0:
            no_token_for(byte)
        return self.unknown


@cython.final
cdef class LengthSegmenter(Segmenter):
    """Gives twice each token's length in bytes, plus one for a word's first, in place of its id.

    An id can't tell the length if it is the unknown token's. Spaces that are skipped belong to no
    token. A word without any token gets a length of 0, so that every word shows.
    """

    cdef PieceSegmenter pieces

    def __cinit__(self, PieceSegmenter pieces not None):
        self.pieces = pieces

    cdef Py_ssize_t segment(
        self, const uint8_t* text, Py_ssize_t length, int32_t* ids, Scratch* scratch
    ) except -1 nogil:
        cdef Word word = self.pieces.trimmed(Word(text, length, ids, 0))
        cdef int64_t* ends = <int64_t*>checked(malloc(length * sizeof(int64_t)))
        cdef Py_ssize_t i, rest = word.length
        try:
            if length >= 1 << 30:
                with gil:
                    raise OverflowError("offsets need each word to be shorter than 1 GiB")
            if word.length:
                self.pieces.segment_alone(&word, scratch, ends)
            # The first token gets the rest, with any prefix that WordPiece took for its own.
            for i in range(1, word.count):
                ids[i] = 2 * (ends[i] - ends[i - 1])
                rest -= ends[i] - ends[i - 1]
            ids[0] = 2 * rest + 1 if word.count else 1
        finally:
            free(ends)
        return max(word.count, 1)
