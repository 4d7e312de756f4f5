"""`accelerate`: chooses the subclass for another library's tokenizer."""

from typing import TypeVar, cast

from tokkit._formats.objects import is_instance

Original = TypeVar("Original")


def accelerate(tokenizer: Original) -> Original:
    """Return a copy of a transformers tokenizer or a tiktoken encoding that is faster.

    The copy is an instance of a subclass of the original's class, so it works wherever the original
    does, and its results and errors are the same. tokkit runs calling, `encode`, `decode` and their
    batch forms. It leaves to the parent class whatever it can't reproduce exactly. If that is the
    whole tokenizer, it logs the reason once.

    Later changes to the copy take effect, such as `add_tokens` or setting `pad_token`. The copy can
    be pickled, and threads can share it.

    Args:
        tokenizer: a tokenizer of transformers 4 or 5, or a `tiktoken.Encoding`. It is not changed.

    Example:
        >>> from transformers import AutoTokenizer
        >>> tokkit.bpe.train(iter(["low lower lowest"]), 258).save("my-model")
        >>> tokenizer = tokkit.accelerate(AutoTokenizer.from_pretrained("my-model"))
        >>> tokenizer("slow")["input_ids"]
        [115, 257]
    """
    if is_instance(tokenizer, "tiktoken", "Encoding"):
        from tokkit._compat import tiktoken

        return cast(Original, tiktoken.accelerated(tokenizer))
    if is_instance(tokenizer, "transformers", "PreTrainedTokenizerBase"):
        from tokkit._compat import transformers

        return cast(Original, transformers.accelerated(tokenizer))
    advice = ""
    if hasattr(tokenizer, "to_transformers"):
        advice = ". For a tokkit Tokenizer, call its to_transformers or to_tiktoken"
    elif hasattr(tokenizer, "tokenizer"):
        advice = ". For a processor, write: processor.tokenizer = accelerate(processor.tokenizer)"
    raise TypeError(
        "accelerate takes a tokenizer of transformers or a tiktoken.Encoding, "
        f"not {type(tokenizer).__name__}{advice}"
    )
