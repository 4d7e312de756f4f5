"""The flags that say which tokens a vocabulary may and must have."""

import argparse
import json
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from tokkit import DataError
from tokkit._cli import options


def add_vocab_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("designing the vocabulary")
    add_token_list(group, "--required", "strings that must each be one token")
    add_allow(group)
    group.add_argument(
        "--whole-characters",
        action="store_true",
        help="learn only tokens that are whole characters, or a part of just one",
    )
    group.add_argument(
        "--superword-from",
        type=options.number,
        metavar="N",
        help="the vocabulary size from which a token may span several words (default: tokens "
        "stay within words)",
    )
    group.add_argument(
        "--superword-pattern",
        default="auto",
        metavar="PATTERN",
        help="the pattern from --superword-from on: a name, a regex, or none (default: auto, which "
        "joins up to four words)",
    )
    group.add_argument(
        "--parity",
        action="append",
        default=[],
        metavar="LANGUAGE=PATH",
        help="a language's translation of one text, to even out what the languages cost; repeat "
        "the flag for each, and write each input as LANGUAGE:PATH:1; the reading flags apply to "
        "it too, except for --fraction (default: plain BPE)",
    )


def parsed(args: Namespace) -> dict[str, Any]:
    return {
        "required": token_list(args, args.required),
        "allow": args.allow,
        "whole_characters": args.whole_characters,
        "superword_from": args.superword_from,
        "superword_pattern": options.as_pattern(args.superword_pattern),
    }


def add_allow(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--allow",
        action="append",
        metavar="SHAPE",
        help="learn only tokens that match this in full: a regex, or a name from `tokkit unigram "
        "shapes`; repeat the flag to allow several shapes (default: any token)",
    )


def add_token_list(parser: argparse._ActionsContainer, flag: str, tokens: str) -> None:
    text = (
        f"{tokens}: a file with one on each line, or with a JSON list such as `tokkit unigram "
        "mine` writes; may be repeated (default: none)"
    )
    parser.add_argument(flag, action="append", default=[], metavar="FILE", help=text)


def token_list(args: Namespace, paths: list[str]) -> list[str]:
    args.outputs.reads(paths)
    return [token for path in paths for token in _read_tokens(path)]


def _read_tokens(path: str) -> list[str]:
    """A space at the start of a line is part of its token."""
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise DataError(f"{path} must be text in UTF-8: save it in that encoding") from None
    if not path.lower().endswith(".json") and not re.match(r'\s*(\[\s*("|\]\s*$)|\{\s*")', text):
        return [line for line in text.split("\n") if line]
    try:
        tokens = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f'{path} must be a JSON list, such as ["def", "->"]: {error}') from None
    if not isinstance(tokens, list) or not all(isinstance(token, str) for token in tokens):
        raise DataError(f'{path} must be a JSON list of strings, such as ["def", "->"]')
    return tokens
