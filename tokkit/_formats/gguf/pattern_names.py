"""What llama.cpp means by the name of a pattern, which is all that a GGUF file stores of one.

A name also says whether `ignore_merges` is on, and whether BOS is added if the file doesn't say.
Each pattern here is the model's own. For a few, such as o200k, llama.cpp only approximates that.
"""

from typing import NamedTuple

from tokkit._model.pipeline import PatternText
from tokkit._pretokenize.patterns.named import (
    DEEPSEEK3,
    GPT2,
    GPT2_LONE_DIGITS,
    KIMI,
    LLAMA3,
    O200K,
    QWEN2,
    QWEN35,
    TEKKEN,
)


class Meaning(NamedTuple):
    pattern: PatternText
    ignore_merges: bool = False
    adds_bos: bool = False


_CJK = "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
# The letters that have a case, as of the Unicode version of DeepSeek LLM's tokenizer.
_CASED = (
    "A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af"
    "\u0370-\u0373\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-"
    "\u03f5\u03f7-\u0481\u048a-\u052f\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-"
    "\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-"
    "\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc"
    "\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-"
    "\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134"
    "\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee"
    "\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf"
    "\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a\U00010400-\U0001044f\U000104b0-\U000104d3"
    "\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2\U000118a0-\U000118df\U0001e900"
    "-\U0001e943"
)
_DEEPSEEK_LLM = (
    "[\r\n]",
    rf"\s?[{_CASED}]+",
    "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
    r"\s+$",
    _CJK,
    r"\p{N}+",
)
_DEEPSEEK_CODER = ("[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _CJK, r"\p{N}")
_FALCON = (r"[\p{P}$+<=>^~|`]+", GPT2.regexes[0], "[0-9][0-9][0-9]")
_BLOOM = " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"

# Of the names that fit a tokenizer, saving takes the first.
_NAMES = {
    Meaning(GPT2.text): "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum exaone4 trillion "
    "granite-docling jina-es jina-de",
    Meaning(GPT2_LONE_DIGITS.text): "smollm starcoder refact command-r codeshell exaone minerva-7b",
    Meaning(LLAMA3.text, True, True): "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2",
    Meaning(LLAMA3.text): "dbrx smaug-bpe chatglm-bpe",
    Meaning(LLAMA3.text, True): "glm4 glm5",
    Meaning(QWEN2.text): "qwen2 deepseek-r1-qwen kormo f2llmv2 stablelm2 megrez hunyuan solar-open "
    "grok-2",
    Meaning(QWEN35.text): "qwen35",
    Meaning(O200K.text): "gpt-4o llama4 kanana2 minimax-m2",
    Meaning(TEKKEN.text, True, True): "tekken pixtral",
    Meaning(DEEPSEEK3.text): "deepseek-v3 hunyuan-dense joyai-llm",
    Meaning(KIMI.text): "kimi-k2",
    Meaning(_DEEPSEEK_LLM): "deepseek-llm",
    Meaning(_DEEPSEEK_CODER): "deepseek-coder",
    Meaning(_FALCON): "falcon",
    Meaning(_BLOOM): "bloom poro-chat gpt3-finnish",
    Meaning((_BLOOM, r"\p{N}")): "viking",
}
MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
