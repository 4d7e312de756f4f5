"""Downloads a tokenizer's files from the Hugging Face Hub, into the Hub's local cache.

A name keeps its ids. Once its main file is cached, all other files come from the same commit, and
the Hub is asked only for what the cache lacks. If it can't be reached, the cache has to do.

`snapshot_download` can't do this. It moves a name to the latest commit whenever it reaches the Hub,
and when it doesn't, it can't tell a side file that the model lacks from one that was never fetched.
"""

import errno
import hashlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import huggingface_hub as hub
from huggingface_hub import errors

from tokkit._formats.file_names import CHAT_TEMPLATES, CONFIG, MAIN_FILES, SIDE_FILES, MainFile
from tokkit._runtime.atomic_files import atomic_write

_PATIENCE = 3  # the seconds to wait for the Hub, when there is a cached tokenizer to fall back on


def download(name: str, revision: str | None, subfolder: str | None) -> Path:
    """The path of the main file. Its side files lie beside it."""
    folder = PurePosixPath(subfolder or "")
    if folder.is_absolute() or ".." in folder.parts:
        raise ValueError(f"subfolder must be a folder inside the model's, not {subfolder!r}")
    repo = _Repo(name, revision, folder)
    cached = None
    try:
        cached = repo.cached()
        return repo.fetch()
    except Exception as error:  # Each version of huggingface_hub has its own network errors.
        if cached is None:
            raise FileNotFoundError(errno.ENOENT, _explain(error), name) from None
        if repo.is_listed or not cached.with_name(CONFIG).exists():
            advice = (
                f"The cache has only {cached.name}, and the Hub did not give the files with its "
                f"settings, such as the EOS token ({_first_line(error)}). Load it once while the "
                f"Hub can be reached, or for that file alone, load {cached}"
            )
            raise FileNotFoundError(errno.ENOENT, advice, name) from None
        return cached


class _Repo:
    def __init__(self, name: str, revision: str | None, folder: PurePosixPath) -> None:
        self._name, self._revision, self._folder = name, revision, folder
        self._kinds = [kind for kind in MAIN_FILES if kind.of_transformers]
        self._commit: str | None = None
        self.is_listed = False  # whether it is known which files the repository has

    def cached(self) -> Path | None:
        for kind in self._kinds:
            paths = [self._from_cache(name) for name in (kind.name, *kind.needs)]
            if all(isinstance(path, str) for path in paths):
                return self._pin(Path(str(paths[0])))
        return None

    def fetch(self) -> Path:
        files = self._list()
        self.is_listed = files is not None
        main = next(filter(None, (self._main(kind, files) for kind in self._kinds)), None)
        if main is None:
            names = ", ".join(kind.name for kind in self._kinds)
            raise FileNotFoundError(f"found none of {names}")
        templates = PurePosixPath(CHAT_TEMPLATES)
        more = [name for name in files or () if PurePosixPath(name).parent == templates]
        for name in *SIDE_FILES, *(name for name in more if name.endswith(".jinja")):
            self._get(name, files)
        return main

    def _main(self, kind: MainFile, files: Collection[str] | None) -> Path | None:
        if files is not None and not all(name in files for name in (kind.name, *kind.needs)):
            return None
        if (path := self._get(kind.name, files)) is None:
            return None
        self._pin(path)
        return path if all(self._get(name, files) for name in kind.needs) else None

    def _pin(self, main: Path) -> Path:
        self._commit = main.parents[len(self._folder.parts)].name
        return main

    def _from_cache(self, name: str) -> object:
        path, revision = str(self._folder / name), self._commit or self._revision
        return hub.try_to_load_from_cache(self._name, path, revision=revision)

    def _get(self, name: str, files: Collection[str] | None) -> Path | None:
        """None if the repository has no such file."""
        if files is not None and name not in files:
            return None
        if self._commit and (cached := self._from_cache(name)) is not None:
            return Path(cached) if isinstance(cached, str) else None
        path, revision = str(self._folder / name), self._commit or self._revision
        try:
            return Path(hub.hf_hub_download(self._name, path, revision=revision))
        except errors.EntryNotFoundError as error:
            # The error for a failed connection is of this class too, and so is a mirror's 404.
            if files is None and _status(error) == 404:
                return None
            raise

    def _list(self) -> list[str] | None:
        """The files in the folder, or None if the server is a mirror that doesn't list them.

        A commit's files never change, so the list is kept, and a later load needs no network.
        """
        names = None
        if self._commit:
            with suppress(OSError, ValueError):
                names = self._list_path(self._commit).read_text("utf-8").splitlines()
        if names is None:
            revision, timeout = self._commit or self._revision, _PATIENCE if self._commit else 30
            try:
                info = hub.HfApi().model_info(self._name, revision=revision, timeout=timeout)
            except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
                raise
            except errors.HfHubHTTPError as error:
                if self._commit and _status(error) != 404:
                    raise
                return None
            if not (names := [file.rfilename for file in info.siblings or ()]):
                return None
            with suppress(OSError), atomic_write(self._list_path(info.sha)) as file:
                file.write("\n".join(names).encode())
        prefix = f"{self._folder}/" if self._folder.parts else ""
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    def _list_path(self, commit: str | None) -> Path:
        key = f"{hub.constants.ENDPOINT} {self._name} {commit}"
        folder = hub.cached_assets_path("tokkit", subfolder="file-lists")
        return folder / hashlib.sha256(key.encode()).hexdigest()


def _explain(error: Exception) -> str:
    log_in = "log in with `hf auth login`, or set HF_TOKEN"
    if any(isinstance(cause, errors.GatedRepoError) for cause in _causes(error)):
        return f"The model is gated: accept its terms on the Hugging Face Hub, and {log_in}"
    reason = "No such file or folder, and the Hugging Face Hub gave no tokenizer"
    reason += f" ({_first_line(error)})"
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{reason}. The model has no such revision"
    if isinstance(error, errors.RepositoryNotFoundError) or _status(error) in (401, 403):
        return f"{reason}. Check the name. If the model is private or gated, {log_in}"
    return reason


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _status(error: Exception) -> int | None:
    """The HTTP status behind an error, or None if no server answered."""
    responses = (getattr(cause, "response", None) for cause in _causes(error))
    return next((response.status_code for response in responses if response is not None), None)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
