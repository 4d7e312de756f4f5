"""Chooses how a model's ids are decoded."""

from collections.abc import Callable

from tokkit._encoding.decoding import ByteDecoder, Decoder, Row, StreamDecoder
from tokkit._model import Model
from tokkit._model.joining import JoinBytes


def decoder_for(model: Model) -> Decoder:
    if isinstance(model.joining, JoinBytes):
        return ByteDecoder(model)
    from tokkit._encoding.joining import PieceDecoder  # on first use, to start quickly

    return PieceDecoder(model)


def part_decoder(decoder: Decoder, skip: bool = False) -> Callable[[Row], bytes]:  # BRIDGE
    return decoder.incremental(skip)


def stream_decoder(decoder: Decoder, skip: bool) -> StreamDecoder:  # BRIDGE
    return decoder.stream(skip)
