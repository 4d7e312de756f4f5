"""Chooses how a model's ids are decoded."""

from collections.abc import Callable

from tokkit._encoding.decoding import AnyDecoder, Row, StreamDecoder, byte_decoder
from tokkit._kernels.decoder import Decoder
from tokkit._model import Model
from tokkit._model.joining import JoinBytes


def decoder_for(model: Model) -> AnyDecoder:
    if isinstance(model.joining, JoinBytes):
        return byte_decoder(model)
    from tokkit._encoding.joining import Joiner  # on first use, to start quickly

    return Joiner(model)


def part_decoder(decoder: AnyDecoder, skip_special_tokens: bool = False) -> Callable[[Row], bytes]:
    """A function that decodes one text, when it is called with each part of the ids in turn."""
    if isinstance(decoder, Decoder):
        return lambda ids: decoder.decode(ids, skip_special_tokens)
    from tokkit._encoding.joining import Joiner, JoiningParts

    assert isinstance(decoder, Joiner)
    return JoiningParts(decoder, skip_special_tokens).decode


def stream_decoder(decoder: AnyDecoder, skip_special_tokens: bool) -> StreamDecoder:
    if isinstance(decoder, Decoder):
        return StreamDecoder(decoder, skip_special_tokens)
    from tokkit._encoding.joining import Joiner, JoiningStream

    assert isinstance(decoder, Joiner)
    return JoiningStream(decoder, skip_special_tokens)
