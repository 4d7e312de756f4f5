"""What transformers's tokenizer classes supply where a model's files say nothing."""

from typing import NamedTuple

from tokkit._model.template import Json


class TokenizerClass(NamedTuple):
    defaults: Json
    # The template that it builds for a vocabulary that has none. "bert" and "roberta" name a
    # post-processor, and otherwise `add_bos_token` and `add_eos_token` decide.
    template: str | None = None


def _tokens(**roles: str) -> Json:
    return {f"{role}_token": text for role, text in roles.items()}


_END = "<|endoftext|>"
_TYPED = {"model_input_names": ["input_ids", "token_type_ids", "attention_mask"]}
_DECODER = {"padding_side": "left", "add_bos_token": True}
_BERT = _tokens(unk="[UNK]", sep="[SEP]", pad="[PAD]", cls="[CLS]", mask="[MASK]")
_DEBERTA = _BERT | _TYPED | _tokens(bos="[CLS]", eos="[SEP]")
_LLAMA = _tokens(bos="<s>", eos="</s>", unk="<unk>")
_ROBERTA = _LLAMA | _tokens(sep="</s>", pad="<pad>", cls="<s>", mask="<mask>")
_GPT2 = _tokens(bos=_END, eos=_END, unk=_END)
_QWEN = _tokens(eos=_END, unk=_END, pad=_END)
_GEMMA = _tokens(bos="<bos>", eos="<eos>", unk="<unk>", pad="<pad>", mask="<mask>")
_COHERE = _tokens(bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", unk="<UNK>", pad="<PAD>")

# A family is a class's name without `Tokenizer` or `TokenizerFast`.
CLASSES = {
    "Albert": TokenizerClass(_DEBERTA | _tokens(unk="<unk>", pad="<pad>"), "bert"),
    "Bert": TokenizerClass(_BERT | _TYPED, "bert"),
    "Bloom": TokenizerClass(_LLAMA | _tokens(pad="<pad>")),
    "CLIP": TokenizerClass(_GPT2 | _tokens(bos="<|startoftext|>", pad=_END), "roberta"),
    "Cohere": TokenizerClass(_COHERE | _DECODER),
    "Deberta": TokenizerClass(_DEBERTA, "bert"),
    "DistilBert": TokenizerClass(_BERT, "bert"),
    "GPT2": TokenizerClass(_GPT2),
    "GPTNeoX": TokenizerClass(_GPT2 | _tokens(pad="<|padding|>")),
    "Gemma": TokenizerClass(_GEMMA | _DECODER),
    "Llama": TokenizerClass(_LLAMA | _DECODER),
    "MPNet": TokenizerClass(_ROBERTA | _tokens(unk="[UNK]"), "roberta"),
    "Qwen2": TokenizerClass(_QWEN),
    "Qwen3_5": TokenizerClass(_QWEN),
    "Roberta": TokenizerClass(_ROBERTA, "roberta"),
    "T5": TokenizerClass(_tokens(eos="</s>", unk="<unk>", pad="<pad>") | {"add_eos_token": True}),
    "Whisper": TokenizerClass(_GPT2, "whisper"),
    "XLMRoberta": TokenizerClass(_ROBERTA, "roberta"),
}

# These run a tokenizer.json as it is. They have no defaults.
PLAIN_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
# This class hands a text to sentencepiece as it is. It has no defaults.
PLAIN_SENTENCEPIECE = "SentencePieceBackend"
T5_SENTINELS = 100  # how many tokens such as <extra_id_0> T5's class adds, unless `extra_ids` says

# Other classes that have a family's defaults, and the values of `model_type` in config.json.
_RELATIVES = {
    "Bert": "align bark blip bros chineseclip convbert electra ernie flava git groundingdino "
    "layoutlm lxmert megatronbert mobilebert nomicbert squeezebert vilt visualbert",
    "CLIP": "clipseg groupvit oneformer owlv2 owlvit sam3 xclip",
    "Cohere": "cohere2",
    "Deberta": "debertav2",
    "GPT2": "blip2 codegen dbrx gptbigcode gptj gptneo instructblip opt phi starcoder2",
    "GPTNeoX": "falconmamba mamba mamba2 mpt olmo olmoe rwkv xlstm",
    "Gemma": "gemma2 gemma3 gemma3text recurrentgemma",
    "Llama": "codellama mistral mixtral phi3",
    "Qwen2": "colqwen2 internvl ovis2 qwen2audio qwen2moe qwen2vl qwen25omni qwen25vl qwen3 "
    "qwen3moe qwen3next qwen3omnimoe qwen3vl qwen3vlmoe",
    "Qwen3_5": "qwen35moe qwen35moetext qwen35text qwen4 qwen4exp qwen4moe qwen4moetext qwen4text",
    "Roberta": "bart bridgetower clap data2vectext ibert led longformer mra mvp "
    "robertaprelayernorm",
    "T5": "longt5 mt5 switchtransformers umt5",
    "XLMRoberta": "camembert xlmrobertaxl",
}

# Beside a config.json with one of these model types, transformers 5 uses this family's class,
# whichever one the tokenizer's own files name.
FORCED = {
    "hyperclovax_vision_v2": "GPT2",
    "qwen2": "Qwen2",
    **dict.fromkeys(("qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"), "Qwen3_5"),
    "siglip2": "Siglip2",
}


def family_of(name: str) -> str | None:
    """The family of a tokenizer class or a model type, or None if it has no known defaults."""
    plain = _plain(name.removesuffix("Fast").removesuffix("Tokenizer"))
    for family in CLASSES:
        if plain in (_plain(family), *_RELATIVES.get(family, "").split()):
            return family
    return None


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")
