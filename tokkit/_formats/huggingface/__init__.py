from tokkit._formats.huggingface.tokenizer_json import CONFIG_NAME, FILE_NAME, config, parse, render

__all__ = ["CONFIG_NAME", "FILE_NAME", "config", "parse", "render"]
