"""`fetch_tokenizers.py FOLDER`: puts the real tokenizer files that the tests need into a folder.

The Hub serves these only after a login, so each comes from its maker's own package on PyPI. They
keep their own licences, and must not be committed.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

REQUIREMENTS = ["dashscope==2.0.2", "llama-models==0.3.0", "mistral-common==1.13.1", "trl==1.20.0"]
INSTALLED_AS = {
    "llama3.tiktoken": "llama_models/llama3/tokenizer.model",
    "llama4.tiktoken": "llama_models/llama4/tokenizer.model",
    "mistral-v1.model": "mistral_common/data/tokenizer.model.v1",
    "mistral-v3.model": "mistral_common/data/mistral_instruct_tokenizer_240323.model.v3",
    "qwen.tiktoken": "dashscope/resources/qwen.tiktoken",
    "tekken.json": "mistral_common/data/tekken_240911.json",
    "templates": "trl/chat_templates",
}


def fetch(folder: Path) -> None:
    missing = [name for name in INSTALLED_AS if not (folder / name).exists()]
    if not missing:
        return
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as packages:  # On the same disk, each move is atomic.
        options = ["--quiet", "--no-deps", "--no-compile", "--only-binary=:all:"]
        install = [sys.executable, "-m", "pip", "install", *options, "--target", packages]
        subprocess.run([*install, *REQUIREMENTS], check=True)
        for name in missing:
            shutil.move(Path(packages, INSTALLED_AS[name]), folder / name)


if __name__ == "__main__":
    fetch(Path(sys.argv[1]))
