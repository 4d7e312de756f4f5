"""`tokkit gguf`: converts a whole model for llama.cpp, with tokkit's ids."""

from argparse import Namespace
from pathlib import Path

from tokkit._cli import options
from tokkit._cli.output import say
from tokkit._runtime.atomic_files import check_writable

_EXAMPLES = """
# Write adapted-model.gguf, given a clone of llama.cpp.
tokkit gguf adapted-model --llama-cpp llama.cpp

# Write a file of half the size, with weights of 8 bits.
tokkit gguf adapted-model --llama-cpp llama.cpp --outtype q8_0 -o small.gguf
"""


def add_to(commands: options.Commands) -> None:
    summary = "Convert a model's folder with llama.cpp's converter, and check the result's ids."
    parser = options.add_command(commands, "gguf", summary, _EXAMPLES, run)
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="a model of transformers, with its weights and tokenizer")
    add(
        "--llama-cpp",
        default="llama.cpp",
        metavar="FOLDER",
        help="llama.cpp's source, which has convert_hf_to_gguf.py (default: %(default)s)",
    )
    add("--output", "-o", metavar="FILE", help="the file to write (default: FOLDER.gguf)")
    add(
        "--outtype",
        metavar="TYPE",
        help="the type of the weights, such as f16 or q8_0 (default: the converter's)",
    )
    add(
        "--allow-differences",
        action="store_true",
        help="convert even if llama.cpp would give other ids for some texts",
    )
    add("--quiet", "-q", action="store_true", help="print only warnings and errors")


def run(args: Namespace) -> None:
    from tokkit._llama_cpp.converting import convert

    folder = Path(args.folder).expanduser()
    output = Path(args.output or f"{folder.resolve().name}.gguf").expanduser()
    check_writable(output)
    verdict = convert(
        folder,
        output,
        Path(args.llama_cpp).expanduser(),
        ["--outtype", args.outtype] if args.outtype else [],
        args.allow_differences,
    )
    if not args.quiet:
        say(f"saved {output}. {verdict}")
