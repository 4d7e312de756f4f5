"""Fine-tunes a small chat model on a file of conversations.

    pip install torch transformers accelerate datasets
    python examples/fine_tune.py chats.jsonl

Each line of the file is a record such as
{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello!"}]}.
"""

import argparse
from pathlib import Path

import transformers

import tokkit
from tokkit.data import ShardLoader, write_chats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("chats", help="a file, a folder or a glob of conversations")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--output", type=Path, default="fine-tuned")
    parser.add_argument("--seq-len", type=int, default=1024, help="no chat may be longer")
    parser.add_argument("--epochs", type=float, default=1)
    args = parser.parse_args()

    tok = tokkit.Tokenizer.load(args.model)
    write_chats(args.chats, tok, args.output / "shards")
    rows = ShardLoader(args.output / "shards", batch_size=1, seq_len=args.seq_len).to_dataset()

    model = transformers.AutoModelForCausalLM.from_pretrained(args.model, dtype="float32")
    options = transformers.TrainingArguments(
        args.output,
        num_train_epochs=args.epochs,
        per_device_train_batch_size=2,
        learning_rate=1e-4,
        logging_steps=1,
        save_strategy="no",
    )
    transformers.Trainer(model, options, train_dataset=rows).train()
    model.config.use_cache = True  # The trainer has turned it off, and generating needs it.
    model.save_pretrained(args.output)
    tok.save(args.output)


if __name__ == "__main__":
    main()
