"""Chooses how a model's ids are decoded."""

from tokkit._encoding.decoding import AnyDecoder, StreamDecoder, byte_decoder
from tokkit._kernels.decoder import Decoder
from tokkit._model import Model
from tokkit._model.joining import JoinBytes


def decoder_for(model: Model) -> AnyDecoder:
    if isinstance(model.joining, JoinBytes):
        return byte_decoder(model)
    from tokkit._encoding.joining import Joiner  # on first use, to start quickly

    return Joiner(model)


def stream_decoder(decoder: AnyDecoder, skip_special_tokens: bool) -> StreamDecoder:
    if isinstance(decoder, Decoder):
        return StreamDecoder(decoder, skip_special_tokens)
    from tokkit._encoding.joining import Joiner, JoiningStream

    assert isinstance(decoder, Joiner)
    return JoiningStream(decoder, skip_special_tokens)
