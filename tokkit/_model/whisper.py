"""Whisper's template, in which its settings put the language and the task before each text."""

from dataclasses import replace

from tokkit._model.layout import Layout, Slot, processor_for
from tokkit._model.model import Model
from tokkit._model.settings import settings_of

KEYS = ("language", "task", "predict_timestamps")
START, NO_TIMESTAMPS = "<|startoftranscript|>", "<|notimestamps|>"

_LANGUAGES = """
afrikaans:af albanian:sq amharic:am arabic:ar armenian:hy assamese:as azerbaijani:az bashkir:ba
basque:eu belarusian:be bengali:bn bosnian:bs breton:br bulgarian:bg burmese:my cantonese:yue
castilian:es catalan:ca chinese:zh croatian:hr czech:cs danish:da dutch:nl english:en estonian:et
faroese:fo finnish:fi flemish:nl french:fr galician:gl georgian:ka german:de greek:el gujarati:gu
haitian:ht haitian_creole:ht hausa:ha hawaiian:haw hebrew:he hindi:hi hungarian:hu icelandic:is
indonesian:id italian:it japanese:ja javanese:jw kannada:kn kazakh:kk khmer:km korean:ko lao:lo
latin:la latvian:lv letzeburgesch:lb lingala:ln lithuanian:lt luxembourgish:lb macedonian:mk
malagasy:mg malay:ms malayalam:ml maltese:mt mandarin:zh maori:mi marathi:mr moldavian:ro
moldovan:ro mongolian:mn myanmar:my nepali:ne norwegian:no nynorsk:nn occitan:oc panjabi:pa
pashto:ps persian:fa polish:pl portuguese:pt punjabi:pa pushto:ps romanian:ro russian:ru sanskrit:sa
serbian:sr shona:sn sindhi:sd sinhala:si sinhalese:si slovak:sk slovenian:sl somali:so spanish:es
sundanese:su swahili:sw swedish:sv tagalog:tl tajik:tg tamil:ta tatar:tt telugu:te thai:th
tibetan:bo turkish:tr turkmen:tk ukrainian:uk urdu:ur uzbek:uz valencian:ca vietnamese:vi welsh:cy
yiddish:yi yoruba:yo
"""
CODES = dict(pair.replace("_", " ").split(":", 1) for pair in _LANGUAGES.split())


def is_whisper(model: Model) -> bool:
    return {START, NO_TIMESTAMPS} <= {token.text for token in model.added_tokens}


def with_whisper_template(model: Model) -> Model:
    settings, ids = settings_of(model), {token.text: token.id for token in model.added_tokens}
    language = str(settings.get("language", "")).lower()
    chosen = {"language": CODES.get(language, language), "task": settings.get("task")}
    texts = [START]
    for key, name in chosen.items():
        if name and f"<|{name}|>" not in ids:
            raise ValueError(
                f"Whisper has no token for the {key} {settings[key]!r}: choose another"
            )
        texts += [f"<|{name}|>"] * bool(name)
    texts += [NO_TIMESTAMPS] * (not settings.get("predict_timestamps"))
    start = [Slot(None, ids[text]) for text in texts]
    end = [ids[settings["eos_token"]]] if "eos_token" in settings else []
    single = (*start, Slot(0), *(Slot(None, id) for id in end))
    pair = (*start, Slot(0), Slot(1, type_id=1), *(Slot(None, id, 1) for id in end))
    processor = processor_for(Layout(single, pair), {id: text for text, id in ids.items()})
    return replace(model, template=replace(model.template, post_processor=processor))
