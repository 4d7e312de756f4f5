"""Writes a whole model for a new tokenizer: the weights, the configs and the tokenizer's files."""

import os
import shutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tokkit._edit.move_model import move_model
from tokkit._runtime.errors import DataError, warn
from tokkit._runtime.escaping import printable
from tokkit._tokenizer import Tokenizer

# These hold neither weights nor ids: a licence, and the settings of a processor or of pooling.
_COPIED = ["LICENSE*", "NOTICE*", "*processor_config.json", "modules.json", "*sentence*.json"]
_COPIED += ["[0-9]_*/config.json", "[0-9]_*/model.safetensors"]


class ModelMover:
    """Making this loads the model, from a folder or the Hub, so that a fault shows early."""

    def __init__(self, source: str, revision: str | None, output: Path, quiet: bool) -> None:
        try:
            import_module("torch")
            transformers, safetensors = map(import_module, ["transformers", "safetensors"])
        except ImportError as error:
            raise ImportError(
                "moving a model needs two packages: pip install torch transformers"
            ) from error
        if output.is_file() or (output.is_dir() and any(output.iterdir())):
            raise FileExistsError(f"{output} exists already: name a new folder for the model")
        transformers.logging.set_verbosity_error()  # Its report on the weights is checked below.
        if quiet:
            transformers.logging.disable_progress_bar()
        source, self._output = os.path.expanduser(source), output
        self._folder = _folder_of(source, revision)
        options = {"revision": revision, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(source, **options)
        name = next(iter(config.architectures or ()), "")
        if not hasattr(transformers, name):
            raise DataError(
                f"transformers has no class for the architecture {name!r} of {source}: load the "
                "model yourself, and call tokkit.move_model"
            )
        try:
            self._model, report = getattr(transformers, name).from_pretrained(
                source, dtype="auto", output_loading_info=True, **options
            )
        except safetensors.SafetensorError as error:
            raise DataError(
                f"a .safetensors file in {self._folder} is damaged ({error}): fetch it again"
            ) from None
        if missing := report["missing_keys"]:
            raise DataError(f"{source} lacks the weight {min(missing)}, which would be random")
        self._unused = set(report["unexpected_keys"])
        self._model.name_or_path = ""  # Its tokenizer need not be loaded again, to be checked.

    def write(self, new: Tokenizer, original: Tokenizer, allow_differences: bool) -> None:
        """The folder appears whole, or not at all."""
        unused = self._unused_weights()
        move_model(self._model, new, original)
        self._output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(
            prefix=f".{self._output.name}.", dir=self._output.parent
        ) as scratch:
            folder = Path(scratch, "model")
            self._model.save_pretrained(folder, state_dict=self._model.state_dict() | unused)
            for file in (file for pattern in _COPIED for file in self._folder.glob(pattern)):
                if file.is_file():
                    (copy := folder / file.relative_to(self._folder)).parent.mkdir(exist_ok=True)
                    shutil.copyfile(file, copy)
            new.save(folder, allow_differences=allow_differences)
            if self._output.is_dir():
                self._output.rmdir()
            folder.rename(self._output)

    def _unused_weights(self) -> dict[str, Any]:
        """Those that only another class needs, such as BERT's pooler."""
        rows, found = len(self._model.get_input_embeddings().weight), dict[str, Any]()
        for path in sorted(self._folder.glob("model*.safetensors")):
            with import_module("safetensors").safe_open(path, "pt") as file:
                found |= {name: file.get_tensor(name) for name in self._unused & {*file.keys()}}
        kept = {name: tensor for name, tensor in found.items() if rows not in tensor.shape}
        if lost := sorted(self._unused - kept.keys()):
            warn(
                f"the new model lacks weights that {type(self._model).__name__} doesn't use, and "
                f"that can't be moved: {printable(', '.join(lost[:5]))}"
            )
        return kept


def _folder_of(source: str, revision: str | None) -> Path:
    if Path(source).is_dir():
        return Path(source)
    if Path(source).exists() or source.startswith((".", "/")):
        raise FileNotFoundError(
            f"{source} is no folder: give the folder of a model of transformers, or its name on "
            "the Hub"
        )
    download = import_module("huggingface_hub").snapshot_download
    return Path(download(source, revision=revision, allow_patterns=[*_COPIED, "config.json"]))
