"""Chooses how a model's ids are decoded."""

from tokkit._encoding.decoding import ByteDecoder, Decoder
from tokkit._model import Model
from tokkit._model.pipeline import JoinBytes


def decoder_for(model: Model) -> Decoder:
    if isinstance(model.joining, JoinBytes):
        return ByteDecoder(model)
    from tokkit._encoding.joining import PieceDecoder  # on first use, to start quickly

    return PieceDecoder(model)
