"""Writes a whole model for a new tokenizer: the weights, the configs and the tokenizer's files."""

import shutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokkit._edit.move_model import move_model
from tokkit._runtime.errors import DataError
from tokkit._tokenizer import Tokenizer

# These hold neither weights nor ids: a licence, and the settings of a processor or of pooling.
_COPIED = ["LICENSE*", "NOTICE*", "*processor_config.json", "modules.json", "*sentence*.json"]
_COPIED += ["[0-9]_*/config.json", "[0-9]_*/model.safetensors"]


class ModelSource:
    """A model's folder, or its name on the Hub. Making this checks it, but loads no weights."""

    def __init__(self, source: str, revision: str | None, output: Path) -> None:
        try:
            import_module("torch")
            transformers = import_module("transformers")
        except ImportError as error:
            raise ImportError(
                "moving a model needs two packages: pip install torch transformers"
            ) from error
        if output.is_file() or (output.is_dir() and any(output.iterdir())):
            raise FileExistsError(f"{output} exists already: name a new folder for the model")
        self._source, self._output = (
            str(Path(source).expanduser()) if "~" in source else source,
            output,
        )
        self._options = {"revision": revision, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(self._source, **self._options)
        name = next(iter(config.architectures or ()), "")
        self._kind: Any = getattr(transformers, name, None)
        if self._kind is None:
            raise DataError(
                f"transformers has no class for the architecture {name!r} of {source}: load the "
                "model yourself, and call tokkit.move_model"
            )

    def write(self, new: Tokenizer, original: Tokenizer, allow_differences: bool) -> None:
        """The folder appears whole, or not at all."""
        model, report = self._kind.from_pretrained(
            self._source, dtype="auto", output_loading_info=True, **self._options
        )
        if missing := report["missing_keys"]:
            raise DataError(
                f"{self._source} lacks the weight {min(missing)}, which would be random"
            )
        move_model(model, new, original)
        self._output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(
            prefix=f".{self._output.name}.", dir=self._output.parent
        ) as scratch:
            model.save_pretrained(folder := Path(scratch, "model"))
            self._copy_other_files(folder)
            new.save(folder, allow_differences=allow_differences)
            if self._output.is_dir():
                self._output.rmdir()
            folder.rename(self._output)

    def _copy_other_files(self, target: Path) -> None:
        source = Path(self._source)
        if not source.is_dir():
            download = import_module("huggingface_hub").snapshot_download
            source = Path(
                download(
                    self._source,
                    revision=self._options["revision"],
                    allow_patterns=[*_COPIED, "config.json"],
                )
            )
        for file in (
            file for pattern in _COPIED for file in source.glob(pattern) if file.is_file()
        ):
            (copy := target / file.relative_to(source)).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, copy)
