"""`Tokenizer`: the public class that encodes, decodes, loads and saves a model.

A method imports what only it needs, so that a program that only encodes strings starts quickly.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from tokkit._encoding.decoding import (
    Decoder,
    StreamDecoder,
    decode_batch,
    decode_stream,
    is_from_encode_batch,
)
from tokkit._encoding.encoding import Encoding, Encodings, Special, count
from tokkit._model import BPE, Model, TextPipeline, Unigram
from tokkit._model.building import SpecialTokens, bpe_from_dicts
from tokkit._model.names import Names
from tokkit._model.pipeline import PatternText
from tokkit._model.settings import settings_of
from tokkit._pretokenize.normalizers import check_normalizers
from tokkit._pretokenize.patterns.named import (
    GPT2_PATTERN,
    PatternLike,
    pattern_name,
    resolve_pattern,
)
from tokkit._pretokenize.patterns.spaced import is_spaced
from tokkit._runtime.allocation import collector_paused
from tokkit._runtime.arrays import Flags, Ids, Indices
from tokkit._runtime.atomic_files import StrPath
from tokkit._runtime.errors import check_integer
from tokkit._runtime.forks import cached_property

if TYPE_CHECKING:
    import tiktoken

    from tokkit._chat.encoding import ChatEncoder
    from tokkit._encoding.calling.caller import Caller
    from tokkit._encoding.calling.inputs import ModelInputs


class Tokenizer:
    """A tokenizer, which turns text into ids and ids back into text.

    You usually get one from `tokkit.bpe.train`, `tokkit.train_like` or `Tokenizer.load`. The
    constructor makes byte-level BPE from plain data, such as the result of `tokkit.train_bpe`.

    A tokenizer never changes, so several threads can use the same one. You can pickle it to send it
    to another process, but use `save` to store it.

    Args:
        vocab: the bytes of each id.
        merges: pairs of tokens, as bytes, in the order in which they were learned.
        special_tokens: a list of strings, or a dict from string to id. In a list, a token that is
            already in `vocab` keeps its id, and any other gets the id after the largest.
        pattern: what splits the text into words, as in `tokkit.bpe.train`. Give the pattern
            that the vocabulary was trained with.
        normalize: the names of the normalizers that the vocabulary was trained with.
        ignore_merges: whether a word that is itself a token becomes that token, whatever the
            merges would make of it. Llama 3 needs this.

    Example:
        >>> vocab = {0: b"a", 1: b"b", 2: b"ab"}
        >>> tok = tokkit.Tokenizer(vocab, [(b"a", b"b")], ["<|endoftext|>"])
        >>> tok.encode("abba<|endoftext|>")
        [2, 1, 0, 3]
    """

    def __init__(
        self,
        vocab: Mapping[int, bytes],
        merges: Iterable[tuple[bytes, bytes]],
        special_tokens: SpecialTokens = None,
        pattern: PatternLike = GPT2_PATTERN,
        *,
        normalize: Iterable[str] = (),
        ignore_merges: bool = False,
    ) -> None:
        pipeline = TextPipeline(resolve_pattern(pattern), normalizers=check_normalizers(normalize))
        self._model = bpe_from_dicts(vocab, merges, special_tokens, pipeline, ignore_merges)

    @classmethod
    def _of(cls, model: Model) -> Self:
        tokenizer = cls.__new__(cls)
        tokenizer._model = model
        return tokenizer

    @classmethod
    def load(
        cls,
        source: StrPath | object,
        revision: str | None = None,
        subfolder: str | None = None,
        *,
        pattern: PatternLike = "auto",
        special_tokens: SpecialTokens = None,
    ) -> Self:
        """Load a tokenizer from a file, a folder or the Hugging Face Hub.

        tokkit recognizes the format from the content, and never runs code from a file. A tiktoken
        file stores neither a pattern nor special tokens, so you must give both, unless it is one of
        the well-known files of OpenAI, Llama or Qwen. Of a GGUF file, only the header is read.

        A folder or a model on the Hub brings its settings, its chat template and all its added
        tokens, from `tokenizer_config.json` and the other files that transformers reads.

        Args:
            source: the path of a file or a folder, a name on the Hub such as `"gpt2"`, or a name
                such as `"cl100k_base"`, which tiktoken fetches. It may also be a tokenizer of
                transformers, a `tokenizers.Tokenizer` or a `tiktoken.Encoding`.
            revision: for a name on the Hub, a branch, a tag or a commit. None means `main`.
            subfolder: the folder inside `source` that holds the tokenizer, such as `"tokenizer"`.
            pattern: a pattern to use in place of the file's, as in `tokkit.bpe.train`.
                `"auto"` keeps the file's own.
            special_tokens: special tokens to add to the file's, as a list of strings or a dict from
                string to id. For a tiktoken file, these are all that it gets, and `[]` means none.

        Raises:
            DataError: the file is not a tokenizer, or has a feature that tokkit doesn't support.
            FileNotFoundError: there is no such tokenizer, or you must log in to the Hub for it.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.save("tokenizer.json")
            >>> tokkit.Tokenizer.load("tokenizer.json", special_tokens=["<|pad|>"])
            <Tokenizer: 259 tokens, pattern='gpt2'>
        """
        from tokkit import _formats  # on first use, to keep `import tokkit` quick

        return cls._of(_formats.load(source, pattern, special_tokens, revision, subfolder))

    def save(
        self, path: StrPath, format: str | None = None, *, allow_differences: bool = False
    ) -> None:
        """Save the tokenizer to a file or a folder.

        It loads from there with the same ids, template and settings. What the format has no place
        for goes into a side file. A file in the folder that would contradict the tokenizer gets
        the suffix `.old`.

        Args:
            path: where to save it. A path without a suffix becomes a folder.
            format: `"huggingface"` (a `tokenizer.json`), `"sentencepiece"` (a `.model` file),
                `"wordpiece"` (a `vocab.txt`), `"tiktoken"`, `"gpt2"`, `"pairs"`, `"tokengeex"` or
                `"gguf"` (a vocabulary for llama.cpp). None goes by the suffix `.model`, `.txt`,
                `.tiktoken` or `.gguf`, and otherwise means `"huggingface"`.
            allow_differences: whether to save even if the format's own tool lacks one of the
                tokenizer's rules, and so gives other ids for some texts.

        Raises:
            ValueError: the format can't store this tokenizer so that it gives the same ids, or the
                folder holds a model that doesn't fit it.

        Example:
            >>> import os
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.save("model")  # transformers.AutoTokenizer opens this folder
            >>> sorted(os.listdir("model"))
            ['tokenizer.json', 'tokenizer_config.json']
        """
        from tokkit import _formats

        _formats.save(self._model, path, format, allow_differences)

    def to_tiktoken(self) -> "tiktoken.Encoding":
        """Make an accelerated `tiktoken.Encoding` with the same ids. This needs tiktoken.

        tiktoken raises an error for a special token in the text, unless you allow it. Its
        `allowed_special="all"` is `special="match"`, and its `encode_ordinary` is `special="text"`.

        Raises:
            ValueError: tiktoken would give other ids. For example, it has no normalizers.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 259, special_tokens=["<s>"])
            >>> tok.to_tiktoken().encode("<s>slow", allowed_special="all")
            [256, 115, 258]
        """
        from tokkit._compat.tiktoken import accelerated
        from tokkit._formats.tiktoken import to_tiktoken

        encoding: tiktoken.Encoding = accelerated(to_tiktoken(self._model), self._model)
        return encoding

    def with_settings(self, **settings: Any) -> Self:
        """Return a tokenizer with other settings, such as its EOS token or its chat template.

        A token that a setting names becomes a special token. If the vocabulary lacks it, it gets
        the id after the largest. `add_bos_token` and `add_eos_token` change the template. With
        `add_prefix_space=True`, a byte-level tokenizer puts a space before a text that lacks one,
        as RoBERTa needs for `is_split_into_words`.

        Args:
            **settings: keys of `tokenizer_config.json`, such as `bos_token`, `eos_token`,
                `pad_token`, `additional_special_tokens`, `add_bos_token`, `chat_template`,
                `model_max_length` and `padding_side`. None removes a setting.

        Raises:
            ValueError: the template is to add a token, but no setting says which.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok = tok.with_settings(bos_token="<s>", add_bos_token=True)
            >>> tok.encode("slow", add_special_tokens=True)
            [258, 115, 257]
        """
        from tokkit._model.settings import with_settings

        return self._of(with_settings(self._model, settings, self._names.id_of))

    def with_tokens(self, tokens: Iterable[str] | Mapping[str, int], special: bool = False) -> Self:
        """Return a tokenizer in which each of these strings is one token, wherever it occurs.

        These are added tokens, which are cut out of a text before it is split into words. So they
        may hold spaces and punctuation, and are also found inside a longer word. Call
        `tokkit.move_model` to give a model their embeddings.

        Args:
            tokens: a list of strings, which get the ids after the largest. One that is the name
                of a token already keeps its id. Or a dict from each string to an id, which may be
                that of a spare token, such as `<|reserved_0|>` or `[unused0]`. That token is then
                renamed.
            special: whether they are special tokens, which a user's text can be kept from becoming.

        Raises:
            ValueError: an id belongs to a token that is not spare, or transformers would decode a
                new token wrongly.

        Example:
            >>> tok = tokkit.bpe.train(iter(["a b"]), 257, special_tokens=["<|reserved_0|>"])
            >>> tok.with_tokens(["CRISPR-Cas9"]).encode("CRISPR-Cas9!")
            [257, 33]
            >>> tok.with_tokens({"<|user|>": 256}, special=True).special_tokens
            {'<|user|>': 256}
        """
        from tokkit._model.user_tokens import with_user_tokens

        return self._of(with_user_tokens(self._model, tokens, special))

    def to_transformers(self, *, allow_differences: bool = False) -> Any:
        """Return transformers's own tokenizer, with the same ids, template and settings.

        It is accelerated, as by `tokkit.accelerate`, and it needs transformers 4 or 5.

        Args:
            allow_differences: whether to go on even if it gives other ids for some texts, as in
                `save`.

        Raises:
            ValueError: transformers would give other ids.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.to_transformers()("slow")["input_ids"]
            [115, 257]
        """
        from tokkit._compat.accelerating import accelerate
        from tokkit._formats.saving import to_transformers

        return accelerate(to_transformers(self._model, allow_differences))

    def __call__(
        self,
        texts: str | Iterable[Any],
        text_pair: str | Iterable[Any] | None = None,
        add_special_tokens: bool = True,
        padding: bool | str = False,
        truncation: bool | str | None = None,
        max_length: int | None = None,
        stride: int = 0,
        return_overflowing_tokens: bool = False,
        pad_to_multiple_of: int | None = None,
        return_offsets_mapping: bool = False,
        return_tensors: str | None = None,
        *,
        padding_side: str | None = None,
        is_split_into_words: bool = False,
        split_special_tokens: bool | None = None,
        return_token_type_ids: bool | None = None,
        return_attention_mask: bool | None = None,
        return_special_tokens_mask: bool = False,
        return_length: bool = False,
    ) -> "ModelInputs":
        """Turn texts into a model's inputs, as calling a tokenizer of transformers does.

        Args:
            texts: a string, or a batch of strings or of pairs of them.
            text_pair: the second text of a pair, or one for each text of the batch.
            add_special_tokens: whether to apply the template, which adds tokens such as BOS.
            padding: True or `"longest"` pads to the longest row, and `"max_length"` to that length.
            truncation: True or `"longest_first"` shortens the longer text of a pair first.
                `"only_first"` and `"only_second"` shorten only that text, and False shortens none.
                None is True if you give `max_length` without `padding`, and otherwise False.
            max_length: the most tokens in a row. None means the setting `model_max_length`.
            stride: how many tokens each overflowing row repeats from the row before.
            return_overflowing_tokens: whether what truncation cuts off becomes further rows. The
                key `overflow_to_sample_mapping` then gives the text of each row.
            pad_to_multiple_of: a number, to a multiple of which padding rounds the length up.
            return_offsets_mapping: whether to add `offset_mapping`, each token's start and end.
            return_tensors: None gives lists, `"np"` gives int64 arrays, and `"pt"` PyTorch tensors.
            padding_side: `"right"` or `"left"`. None follows the setting.
            is_split_into_words: whether each text is a list of words, which `word_ids` then counts.
            split_special_tokens: whether a special token in a text is encoded as ordinary text.
                None follows the setting.
            return_token_type_ids: whether to add that key. None follows `model_input_names`.
            return_attention_mask: whether to add that key. None follows `model_input_names`.
            return_special_tokens_mask: whether to add `special_tokens_mask`, which is 1 for the
                template's tokens and for padding.
            return_length: whether to add `length`, the number of ids in each row.

        Returns:
            A dict with `input_ids` and the other keys, and the methods `word_ids` and
            `sequence_ids`.

        Raises:
            ValueError: padding lacks a `pad_token`, or the texts can't be cut to `max_length`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.with_settings(pad_token="<pad>")(["slow", "low"], padding=True)
            {'input_ids': [[115, 257], [257, 258]], 'attention_mask': [[1, 1], [1, 0]]}
        """
        return self._caller.call(
            texts,
            text_pair,
            add_special_tokens=add_special_tokens,
            padding=padding,
            truncation=truncation,
            max_length=max_length,
            stride=stride,
            return_overflowing_tokens=return_overflowing_tokens,
            pad_to_multiple_of=pad_to_multiple_of,
            return_offsets_mapping=return_offsets_mapping,
            return_tensors=return_tensors,
            padding_side=padding_side,
            is_split_into_words=is_split_into_words,
            split_special_tokens=split_special_tokens,
            return_token_type_ids=return_token_type_ids,
            return_attention_mask=return_attention_mask,
            return_special_tokens_mask=return_special_tokens_mask,
            return_length=return_length,
        )

    def encode(
        self,
        text: str | bytes,
        *,
        special: Special | None = None,
        dropout: float = 0.0,
        seed: int | None = None,
        add_special_tokens: bool = False,
    ) -> list[int]:
        """Turn a text into a list of ids.

        The ids are never truncated or padded, whatever the tokenizer's file says.

        Args:
            text: a string, or bytes.
            special: what a special token in the text becomes: its id (`"match"`), ordinary text
                (`"text"`), or an error (`"raise"`). Use `"text"` for input that you don't trust.
                With a set of special tokens, those become their ids and the others stay text. None
                does what the file's own tool does: `"text"` for SentencePiece and Tekken,
                `"raise"` for a rank file, and `"match"` for any other tokenizer.
            dropout: above 0, you get a random segmentation. Each merge (BPE), or each token of
                several bytes (Unigram), is skipped with this probability.
            seed: chooses the random segmentation. With None, every call draws a new one.
            add_special_tokens: whether to apply the tokenizer's template, which puts tokens such as
                BOS, or `[CLS]` and `[SEP]`, around the text.

        Raises:
            ValueError: the text has a byte for which there is no token, or it has a special token
                and `special` is `"raise"`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 259, special_tokens=["<s>"])
            >>> tok.encode("<s>slow")
            [256, 115, 258]
            >>> tok.encode("<s>slow", special="text")
            [60, 115, 62, 115, 258]
            >>> tok.encode("<s>slow", special={"<s>"})
            [256, 115, 258]
        """
        if add_special_tokens:
            before, after = self._ends
            return [
                *before,
                *self.encode(text, special=special, dropout=dropout, seed=seed),
                *after,
            ]
        if dropout:
            return self._encoding(special).sample(text, dropout, seed)
        if special is None:
            return self._encode_by_default(text)
        return self._encoding(special).encode(text)

    def encode_batch(
        self,
        texts: Iterable[str],
        *,
        special: Special | None = None,
        max_workers: int | None = None,
        add_special_tokens: bool = False,
    ) -> tuple[Ids, Indices]:
        """Encode many texts at once, on several threads.

        Args:
            texts: the strings to encode.
            special: what a special token in the text becomes, as in `encode`.
            max_workers: how many threads to use. None means one for each core.
            add_special_tokens: whether to apply the template, as in `encode`.

        Returns:
            `(ids, offsets)`. `ids` is one int32 array for all the texts, and `offsets` is an int64
            array of positions in it. The ids of text i are `ids[offsets[i] : offsets[i + 1]]`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> ids, offsets = tok.encode_batch(["slow", "low"])
            >>> ids.tolist(), offsets.tolist()
            ([115, 257, 257], [0, 2, 3])
        """
        if isinstance(texts, str | bytes):
            raise TypeError("encode_batch takes many texts: put a single one in a list")
        from tokkit._encoding.batches import encode_batch, wrap_batch
        from tokkit._runtime.resources import Resources

        batch = encode_batch(self._encoding(special), texts, Resources(max_workers))
        return wrap_batch(self._model.template.processor, *batch) if add_special_tokens else batch

    def encode_iterable(
        self, chunks: Iterable[str | bytes], *, special: Special | None = None
    ) -> Iterator[int]:
        """Encode one text that arrives a little at a time, such as the lines of an open file.

        About 32 KB of the text is held in memory at a time. If the pattern allows no cuts, as with
        `pattern=None`, a whole document is.

        Args:
            chunks: strings or bytes that make up the text. One may end in the middle of a word.
            special: what a special token in the text becomes, as in `encode`.

        Returns:
            An iterator over the ids that `encode` would give for the whole text.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> list(tok.encode_iterable(["sl", "ow"]))
            [115, 257]
        """
        from tokkit._encoding.streams import encode_stream

        return encode_stream(self._encoding(special), chunks)

    def render_chat(
        self,
        messages: Sequence[Any],
        tools: Sequence[Any] | None = None,
        add_generation_prompt: bool = False,
        **variables: Any,
    ) -> str:
        """Write a conversation as text, exactly as transformers's `apply_chat_template` does.

        To get its ids, use `encode_chat`. In this text, nothing tells the template's special tokens
        from those that a user has typed.

        Args:
            messages: a list of dicts, each with a `role` and its `content`. An assistant's may
                also have `tool_calls` and `reasoning_content`.
            tools: the JSON schemas of the tools that the model may call.
            add_generation_prompt: whether to end with the start of an assistant's turn.
            **variables: other variables for the template, such as `enable_thinking=False`.
                `chat_template` gives another template, by its text or by its name.

        Raises:
            ValueError: the tokenizer has no template, the template refuses the messages, or it
                takes too much time or memory.

        Example:
            >>> tok = tokkit.bpe.train(iter(["Hi"]), 257, special_tokens=["<end>"])
            >>> loop = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}"
            >>> prompt = "{% if add_generation_prompt %}assistant:{% endif %}"
            >>> tok = tok.with_settings(chat_template=loop + prompt)
            >>> tok.render_chat([{"role": "user", "content": "Hi"}], add_generation_prompt=True)
            'user: Hi<end>assistant:'
        """
        variables |= {"tools": tools, "add_generation_prompt": add_generation_prompt}
        return self._chats.renderer(variables).text(messages)

    def encode_chat(
        self,
        messages: Sequence[Any],
        tools: Sequence[Any] | None = None,
        add_generation_prompt: bool = False,
        **variables: Any,
    ) -> tuple[list[int], list[bool]]:
        """Turn a conversation into ids, and mark those that the model would have to generate.

        The ids are those of `apply_chat_template`, with two differences. Text in a message or a
        tool never becomes a special token. And if the template writes no stop token after the
        assistant's last turn, one is added.

        Args:
            messages: as in `render_chat`. An assistant's message with `"weight": 0` is not marked.
            tools: as in `render_chat`.
            add_generation_prompt: whether to end with the start of an assistant's turn.
            **variables: as in `render_chat`.

        Returns:
            `(ids, mask)`, two lists of the same length. In each of the assistant's turns, the mask
            is True from after what the generation prompt supplies, up to and including the token
            that stops the turn.

        Raises:
            ValueError: as in `render_chat`; or the template leaves out or garbles a message or a
                tool call; or there is neither a turn to learn nor a generation prompt; or the mask
                can't be worked out exactly for this template.

        Example:
            >>> tok = tokkit.bpe.train(iter(["Hi"]), 257, special_tokens=["<end>"])
            >>> loop = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}"
            >>> prompt = "{% if add_generation_prompt %}assistant:{% endif %}"
            >>> tok = tok.with_settings(chat_template=loop + prompt)
            >>> chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
            >>> ids, mask = tok.encode_chat(chat)
            >>> tok.decode([id for id, is_trained in zip(ids, mask) if is_trained])
            ' Yes?<end>'
        """
        variables |= {"tools": tools, "add_generation_prompt": add_generation_prompt}
        return self._chats.encode(self._chats.renderer(variables).chat(messages))

    def encode_chats(
        self,
        conversations: Iterable[Any],
        tools: Sequence[Any] | None = None,
        add_generation_prompt: bool = False,
        *,
        max_workers: int | None = None,
        **variables: Any,
    ) -> tuple[Ids, Flags, Indices]:
        """Encode many conversations at once, each as `encode_chat` does.

        Args:
            conversations: each is a list of messages, or a dict with `messages` and `tools`.
            tools: the tools for the conversations that have none of their own.
            add_generation_prompt: whether to end each with the start of an assistant's turn.
            max_workers: how many threads encode the text. None means one for each core.
            **variables: as in `render_chat`.

        Returns:
            `(ids, mask, offsets)`. `ids` and `offsets` are as in `encode_batch`, and `mask` is a
            boolean array beside `ids`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["Hi"]), 257, special_tokens=["<end>"])
            >>> loop = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}"
            >>> prompt = "{% if add_generation_prompt %}assistant:{% endif %}"
            >>> tok = tok.with_settings(chat_template=loop + prompt)
            >>> chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}]
            >>> ids, mask, offsets = tok.encode_chats([chat, chat])
            >>> offsets.tolist(), tok.decode(ids[mask])
            ([0, 25, 50], ' Yes?<end> Yes?<end>')
        """
        from tokkit._runtime.resources import Resources

        variables |= {"tools": tools, "add_generation_prompt": add_generation_prompt}
        chats = self._chats.renderer(variables).chats(conversations)
        return self._chats.encode_many(
            chats, Resources(max_workers), isinstance(conversations, list)
        )

    def spans(self, text: str, *, special: Special | None = None) -> list[tuple[int, int]]:
        """Find where each token of a text starts and ends.

        Args:
            text: the string to encode.
            special: what a special token in the text becomes, as in `encode`.

        Returns:
            A `(start, end)` for each id that `encode` gives. The positions count characters of
            `text` as you gave it, before any normalizer. If the bytes of one character fall into
            several tokens, each of these tokens covers the whole character.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.spans("slow")
            [(0, 1), (1, 4)]
        """
        if not isinstance(text, str):
            raise TypeError(f"text must be str, not {type(text).__name__}")
        from tokkit._encoding.offsets import spans

        return spans(self._encoding(special), text)

    def count(
        self, text: str | bytes, *, special: Special | None = None, add_special_tokens: bool = False
    ) -> int:
        """Count the tokens of a text.

        The result is `len(tok.encode(text))`, but a long text takes less time and memory.

        Args:
            text: a string, or bytes.
            special: what a special token in the text becomes, as in `encode`.
            add_special_tokens: whether to apply the template, as in `encode`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.count("slow")
            2
        """
        added = len(self._model.template.processor.single) - 1 if add_special_tokens else 0
        return count(self._encoding(special), text) + added

    def truncate(self, text: str, max_tokens: int, *, special: Special | None = None) -> str:
        """Shorten a text so that it encodes to at most `max_tokens` tokens.

        The time depends on `max_tokens`, and not on the length of the text.

        Args:
            text: the string to shorten.
            max_tokens: the most tokens that the result may have.
            special: what a special token in the text becomes, as in `encode`. With `"raise"`, only
                a special token in the result is an error.

        Returns:
            The text itself if it fits. Otherwise, a prefix of it that ends between characters, and
            that is at most a few tokens short of `max_tokens`.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.truncate("slower", 2), tok.truncate("slower", 10)
            ('slow', 'slower')
        """
        if not isinstance(text, str):
            raise TypeError(f"text must be str, not {type(text).__name__}")
        limit = check_integer("max_tokens", max_tokens, 0)
        special = self._model.special if special is None else special
        encoding = self._encoding("match" if special == "raise" else special)
        from tokkit._encoding.truncation import PrefixSearch

        prefix = PrefixSearch(self._model, encoding, self._decoder, text, limit).prefix()
        if special == "raise":
            self.count(prefix, special=special)
        return prefix

    def decode(self, ids: Iterable[SupportsIndex], skip_special_tokens: bool = False) -> str:
        """Turn ids back into text.

        Bytes that are not valid UTF-8 become U+FFFD. To get the exact bytes, use `decode_bytes`.

        Args:
            ids: integers, such as a list or a numpy array.
            skip_special_tokens: whether to leave the special tokens out.

        Raises:
            ValueError: an id is not in the vocabulary.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 259, special_tokens=["<s>"])
            >>> tok.decode([256, 115, 258])
            '<s>slow'
            >>> tok.decode([256, 115, 258], skip_special_tokens=True)
            'slow'
        """
        try:
            return self._decoder.decode_text(ids, skip_special_tokens)
        except TypeError:
            if isinstance(ids, tuple) and is_from_encode_batch(ids):
                raise TypeError("decode takes one text's ids: use decode_batch(*batch)") from None
            raise

    def decode_bytes(
        self, ids: Iterable[SupportsIndex], skip_special_tokens: bool = False
    ) -> bytes:
        r"""Turn ids back into their exact bytes, even if those are not valid UTF-8.

        Args:
            ids: integers, such as a list or a numpy array.
            skip_special_tokens: whether to leave the special tokens out.

        Raises:
            ValueError: an id is not in the vocabulary.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.decode_bytes([257, 255])
            b'low\xff'
        """
        return self._decoder.decode(ids, skip_special_tokens)

    def decode_batch(
        self,
        ids: Iterable[Iterable[SupportsIndex]] | Iterable[SupportsIndex],
        offsets: Iterable[SupportsIndex] | None = None,
        skip_special_tokens: bool = False,
    ) -> list[str]:
        """Turn the ids of many texts back into a list of strings.

        Args:
            ids: a list of ids for each text, a 2-D array with a row for each text, or the pair that
                `encode_batch` returns. With `offsets`, it is one flat list or array.
            offsets: positions in `ids`. The ids of text i are `ids[offsets[i] : offsets[i + 1]]`.
            skip_special_tokens: whether to leave the special tokens out.

        Raises:
            ValueError: an id is not in the vocabulary, or the offsets don't fit the ids.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.decode_batch([[115, 257], [257]])
            ['slow', 'low']
            >>> tok.decode_batch(tok.encode_batch(["slow", "low"]))
            ['slow', 'low']
        """
        return decode_batch(self._decoder, ids, offsets, skip_special_tokens)

    def decode_stream(
        self, ids: Iterable[SupportsIndex], skip_special_tokens: bool = False
    ) -> Iterator[str]:
        """Decode ids as they arrive, for example while a model generates them.

        Args:
            ids: integers, which are read one at a time.
            skip_special_tokens: whether to leave the special tokens out.

        Returns:
            An iterator of strings. It yields each character as soon as all its bytes have arrived.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> list(tok.decode_stream([257, 195, 169]))  # the last two are the bytes of "é"
            ['low', 'é']
        """
        return decode_stream(self.decoder(skip_special_tokens), iter(ids))

    def decoder(self, skip_special_tokens: bool = False) -> StreamDecoder:
        """Make a decoder that you hand one id at a time, for example in a loop that generates them.

        Args:
            skip_special_tokens: whether to leave the special tokens out.

        Returns:
            An object with the methods `push(id)` and `flush()`. Each returns the text that is now
            certain.

        Example:
            >>> decoder = tokkit.bpe.train(iter(["low lower lowest"]), 258).decoder()
            >>> decoder.push(257), decoder.push(195), decoder.push(169), decoder.flush()
            ('low', '', 'é', '')
        """
        return self._decoder.stream(skip_special_tokens)

    def token_to_id(self, token: str) -> int | None:
        """Return the id of a token, or None if there is no such token.

        Args:
            token: the token as the model's file writes it, such as `"Ġthe"`, `"▁the"` or `"##s"`. A
                special or added token is written as its own text.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 259)
            >>> tok.token_to_id("low"), tok.token_to_id("Ġ"), tok.token_to_id("high")
            (257, 32, None)
        """
        return self._names.id_of(token)

    def id_to_token(self, id: SupportsIndex) -> str | None:
        """Return a token as the model's file writes it, or None if no token has this id.

        Args:
            id: an integer.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.id_to_token(257), tok.id_to_token(32), tok.id_to_token(1000)
            ('low', 'Ġ', None)
        """
        return self._names.name_of(id)

    @cached_property
    def vocab(self) -> dict[int, bytes]:
        """A dict from each id to its bytes, including the special and added tokens.

        These are the bytes that the token stands for in the middle of a text, so `▁the` has
        `b" the"`, and `<0x41>` has the same as `A`. Changing the dict doesn't change how the
        tokenizer encodes or decodes.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.vocab[97], tok.vocab[257]
            (b'a', b'low')
        """
        return self._model.all_tokens()

    @cached_property
    def merges(self) -> list[tuple[bytes, bytes]]:
        """The merges in order, each as a pair of bytes.

        Unigram and WordPiece have none.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low lower lowest"]), 258)
            >>> tok.merges
            [(b'o', b'w'), (b'l', b'ow')]
        """
        vocab = self._model.alphabet.shown(self._model.vocab)
        with collector_paused():
            return [(vocab[left], vocab[right]) for left, right, _ in self._model.merges]

    @property
    def ignore_merges(self) -> bool:
        """Whether a word that is itself a token becomes that token, whatever the merges say.

        Pass it to the constructor along with `vocab` and `merges`. It is False unless this is BPE.

        Example:
            >>> tok = tokkit.Tokenizer({0: b"a", 1: b"b", 2: b"ab"}, [], ignore_merges=True)
            >>> tok.ignore_merges, tok.encode("ab"), tok.encode("aba")
            (True, [2], [0, 1, 0])
        """
        return isinstance(algorithm := self._model.algorithm, BPE) and algorithm.ignore_merges

    @cached_property
    def vocab_size(self) -> int:
        """The largest id plus 1, which is the number of rows that an embedding table needs.

        Example:
            >>> tokkit.Tokenizer({0: b"a", 9: b"b"}, []).vocab_size
            10
        """
        return self._model.vocab_size

    @cached_property
    def scores(self) -> dict[int, float] | None:
        """For Unigram, a dict from each ordinary token's id to its log probability. Otherwise None.

        Example:
            >>> tok = tokkit.unigram.train(iter(["low low low"]), 257)
            >>> tok.vocab[256], tok.scores[256] > tok.scores[0]
            (b' low', True)
        """
        if not isinstance(algorithm := self._model.algorithm, Unigram):
            return None
        return {id: algorithm.scores[id] for id in self._model.vocab if id in algorithm.scores}

    @property
    def special_tokens(self) -> dict[str, int]:
        """A dict from each special token to its id.

        Example:
            >>> tokkit.bpe.train(iter(["low"]), 258, special_tokens=["<s>"]).special_tokens
            {'<s>': 256}
        """
        return {token.text: token.id for token in self._model.added_tokens if token.special}

    @property
    def added_tokens(self) -> dict[str, int]:
        """A dict from each added token to its id.

        Added tokens come from the files of other tools. They are not special: an added token in the
        text always becomes its id, whatever `special` says.

        Example:
            >>> tokkit.bpe.train(iter(["low"]), 258, special_tokens=["<s>"]).added_tokens
            {}
        """
        return {t.text: t.id for t in self._model.added_tokens if t.reachable and not t.special}

    @property
    def pattern(self) -> PatternText:
        """The regex that splits text into words, or None if the text is not split.

        For a named pattern, this is the regex and not the name. For a chain, it is a tuple.

        Example:
            >>> tokkit.bpe.train(iter(["low"]), 257, pattern="gpt2").pattern == tokkit.GPT2_PATTERN
            True
        """
        pattern = self._model.pipeline.pattern
        return None if not self._model.alphabet.is_byte_level and is_spaced(pattern) else pattern

    @property
    def normalize(self) -> tuple[str, ...]:
        """The names of the normalizers, in the order in which they are applied before encoding.

        Example:
            >>> tokkit.bpe.train(iter(["low"]), 257, normalize=["crlf", "nfc"]).normalize
            ('crlf', 'nfc')
        """
        return self._model.pipeline.normalizer_names

    @property
    def settings(self) -> Mapping[str, Any]:
        """The settings for transformers, by their keys in `tokenizer_config.json`.

        They include what transformers's class for the model supplies by default. The mapping is
        read-only: `with_settings` makes a tokenizer with others.

        Example:
            >>> tok = tokkit.bpe.train(iter(["low"]), 258, special_tokens=["<|endoftext|>"])
            >>> tok.settings["eos_token"], tok.settings["padding_side"]
            ('<|endoftext|>', 'right')
        """
        return MappingProxyType(settings_of(self._model))

    def __repr__(self) -> str:
        return f"<Tokenizer: {self.vocab_size:,} tokens, pattern={pattern_name(self.pattern)!r}>"

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_"):
            raise AttributeError(
                f"a tokenizer never changes, so {name} can't be set. For a setting, write "
                f"tok = tok.with_settings({name}={value!r:.60})"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {"_model": self._model}

    def _encoding(self, special: Special | None) -> Encoding:
        return self._encodings.get(self._model.special if special is None else special)

    @cached_property
    def _encode_by_default(self) -> Callable[[str | bytes], list[int]]:
        """The usual way to encode. Keeping it here saves two look-ups for each short text."""
        return self._encoding(None).encode

    @cached_property
    def _encodings(self) -> Encodings:
        return Encodings(self._model)

    @cached_property
    def _decoder(self) -> Decoder:
        from tokkit._encoding.piece_decoding import decoder_for

        return decoder_for(self._model)

    @cached_property
    def _names(self) -> Names:
        return Names(self._model)

    @cached_property
    def _ends(self) -> tuple[list[int], list[int]]:
        processor = self._model.template.processor
        return processor.before, processor.after

    @cached_property
    def _chats(self) -> "ChatEncoder":
        from tokkit._chat.encoding import ChatEncoder

        return ChatEncoder(self._model, self._encodings)

    @cached_property
    def _caller(self) -> "Caller":
        from tokkit._encoding.calling.caller import Caller

        return Caller(self._model, self._encodings, self._names)


def as_tokenizer(given: Tokenizer | StrPath) -> Tokenizer:
    if not isinstance(given, Tokenizer | str | os.PathLike):
        raise TypeError(
            f"expected a Tokenizer, or its path or name, not {type(given).__name__}. "
            "Pass another library's tokenizer through Tokenizer.load first"
        )
    return given if isinstance(given, Tokenizer) else Tokenizer.load(given)
