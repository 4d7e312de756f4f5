"""Converts tokens and merges to and from their names, such as `Ġthe` for ` the`."""

from typing import Any

from tokkit._model import BYTES, AddedToken, Merge, Model, PieceAlphabet
from tokkit._model.alphabet import SHADOWED
from tokkit._model.normalizers import Strip

BYTE_NAMES = [f"<0x{byte:02X}>" for byte in range(256)]
SPACES_ONLY = Strip(" ", " ▁")  # how sentencepiece strips a text


def user_defined_token(name: str, id: int) -> AddedToken:
    """sentencepiece looks for it once all spaces are marks, so one with a space is never found."""
    return AddedToken(
        name, id, False, normalized=True, user_defined=True, reachable=" " not in name
    )


def ids_by_name(model: Model) -> dict[str, int]:
    """Each token's name in a file, in the order of the ids. An added token's name is its text."""
    names = {id: model.alphabet.name_of(token) for id, token in model.vocab.items()}
    owners = {name: id for id, name in names.items()}
    for added in model.added_tokens:
        is_a_byte = model.alphabet == BYTES and added.text in BYTES.names_in_text
        clash = owners.get(added.text, None if is_a_byte else added.id) != added.id
        if clash or names.setdefault(added.id, added.text) != added.text:
            raise ValueError(
                f"the added token {added.text!r} can't be told from an ordinary token in this "
                "format's spelling of bytes: choose another, such as '<|sep|>'"
            )
    return {names[id]: id for id in sorted(names)}


def names_by_id(ids: dict[str, int]) -> dict[int, str]:
    names = dict(zip(ids.values(), ids, strict=True))
    if len(names) < len(ids):
        name = next(name for name, id in ids.items() if names[id] != name)
        raise ValueError(f"{name!r} and {names[ids[name]]!r} both have the id {ids[name]}")
    return names


def parse_vocab(ids: dict[str, int], only_added: set[int]) -> dict[int, bytes]:
    """The bytes of each id, except for those of tokens that are only added ones."""
    names = names_by_id(ids)
    for id in only_added:
        names.pop(id, None)
    return dict(zip(names, BYTES.tokens_named(names.values()), strict=True))


def vocab_of(names: dict[int, str], alphabet: PieceAlphabet) -> dict[int, bytes]:
    """The token for each id. A name may be repeated, and words then use its last id."""
    vocab = dict(zip(names, alphabet.tokens_named(names.values()), strict=True))
    last = dict(zip(names.values(), names, strict=True))
    for id in names.keys() - last.values():
        vocab[id] += SHADOWED + str(id).encode()
    return vocab


def names_in_order(model: Model) -> list[str]:
    """For a format that lists the tokens. Unlike `ids_by_name`, this keeps a repeated name."""
    names = {id: name for name, id in ids_by_name(model).items()}
    names |= {id: model.alphabet.name_of(model.vocab[id]) for id in model.vocab.keys() - names}
    if len(names) < model.vocab_size:
        raise ValueError("the ids must have no gaps: give special tokens the next ids")
    return [names[id] for id in range(len(names))]


def byte_fallback_ids(ids: dict[str, int], space: str) -> tuple[int, ...]:
    """The id of each byte's token, or nothing if the vocabulary has no such tokens.

    An ASCII character that is a token needs none. Gemma has none for the tab.
    """
    found = [ids.get(name) for name in BYTE_NAMES]
    if not any(id is not None for id in found):
        return ()
    if space != " " and space not in ids:
        raise ValueError(f"byte fallback is not supported in a vocabulary that lacks {space}")
    for byte, id in enumerate(found):
        if id is None and (byte > 0x7F or chr(byte) not in ids):
            raise ValueError(f"byte fallback is not supported without the token <0x{byte:02X}>")
    return tuple(ids[chr(byte)] if id is None else id for byte, id in enumerate(found))


def named_merges(model: Model) -> list[tuple[str, str]]:
    name_of, vocab = model.alphabet.name_of, model.vocab
    return [(name_of(vocab[left]), name_of(vocab[right])) for left, right, _ in model.merges]


def parse_merges(pairs: list[Any], ids: dict[str, int]) -> list[Merge]:
    """A file writes each merge as `"a b"` or as `["a", "b"]`."""
    merges = []
    for pair in pairs:
        try:
            left, right = pair.split(" ") if isinstance(pair, str) else pair
            merges.append((ids[left], ids[right], ids[left + right]))
        except KeyError as error:
            raise ValueError(f"the merge {pair!r} needs {error}, which is not a token") from None
        except ValueError:
            raise ValueError(f"the merge {pair!r} is not a pair of tokens") from None
    return merges
