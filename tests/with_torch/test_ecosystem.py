"""Other libraries give the same output with an accelerated tokenizer, and tokkit does the work."""

from unittest.mock import patch

import pytest
from samples import hub_file

import tokkit

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
datasets = pytest.importorskip("datasets")

GPT2, CHAT = "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM, NER = "sentence-transformers/all-MiniLM-L6-v2", "dslim/bert-base-NER"
TEXTS = ["Ada Lovelace lived in London.", "Otters swim.", "Zoë flew to São Paulo 👍", "Yes"]


def both_ways(name, job, **options):
    """The job's output, which must be the same with the original and the accelerated tokenizer."""
    hub_file(name, "config.json")  # which skips the test if the Hub is out of reach
    original = transformers.AutoTokenizer.from_pretrained(name, **options)
    accelerated = tokkit.accelerate(original)
    expected = job(original)
    # The parent class can neither encode nor decode without these.
    with patch.multiple(transformers.PreTrainedTokenizerFast, _encode_plus=None, _decode=None):
        assert job(accelerated) == expected
    return expected


def two_steps(folder):
    quiet = {"report_to": [], "save_strategy": "no", "disable_tqdm": True, "logging_steps": 1}
    small = {"max_steps": 2, "per_device_train_batch_size": 2, "optim": "sgd", "use_cpu": True}
    return {"output_dir": str(folder), **quiet, **small}


def losses(trainer):
    trainer.train()
    return [step["loss"] for step in trainer.state.log_history if "loss" in step]


@pytest.mark.parametrize("collator", ["WithPadding", "ForTokenClassification", "ForSeq2Seq"])
def test_trainer(collator, tmp_path):
    is_per_token = collator != "WithPadding"
    head = (
        "AutoModelForTokenClassification" if is_per_token else "AutoModelForSequenceClassification"
    )

    def job(tokenizer):
        def encode(row):
            inputs = tokenizer(row["text"], truncation=True)
            labels = [-100 if word is None else word % 2 for word in inputs.word_ids()]
            return {**inputs, "labels": labels if is_per_token else len(labels) % 2}

        transformers.set_seed(0)
        trainer = transformers.Trainer(
            getattr(transformers, head).from_pretrained(MINILM),
            transformers.TrainingArguments(**two_steps(tmp_path)),
            data_collator=getattr(transformers, f"DataCollator{collator}")(tokenizer),
            train_dataset=datasets.Dataset.from_dict({"text": TEXTS}).map(encode),
            processing_class=tokenizer,
        )
        return losses(trainer)

    assert len(both_ways(MINILM, job)) == 2


def test_text_generation_pipeline():
    def job(tokenizer):
        tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token, "left"
        pipeline = transformers.pipeline("text-generation", GPT2, tokenizer=tokenizer)
        return pipeline(TEXTS, batch_size=4, max_new_tokens=4, do_sample=False)

    for text, [output] in zip(TEXTS, both_ways(GPT2, job), strict=True):
        assert output["generated_text"].startswith(text) and output["generated_text"] != text


def test_ner_pipeline():
    def job(tokenizer):
        options = {"tokenizer": tokenizer, "aggregation_strategy": "first"}
        return transformers.pipeline("ner", NER, **options)(TEXTS[:3])

    assert [entity["word"] for entity in both_ways(NER, job)[0]] == ["Ada Lovelace", "London"]


def test_generate_with_a_streamer():
    def job(tokenizer):
        chat = [{"role": "user", "content": "What do otters eat?"}]
        inputs = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_tensors="pt"
        )
        streamer = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True)
        model = transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32)
        model.generate(**inputs, streamer=streamer, max_new_tokens=6, do_sample=False)
        return list(streamer)

    assert "otter" in "".join(both_ways(CHAT, job)).lower()


def test_sft_trainer(tmp_path):
    trl = pytest.importorskip("trl")
    chats = [[{"role": role, "content": text} for role in ("user", "assistant")] for text in TEXTS]

    def job(tokenizer):
        trainer = trl.SFTTrainer(
            transformers.AutoModelForCausalLM.from_pretrained(CHAT, dtype=torch.float32),
            trl.SFTConfig(**two_steps(tmp_path), bf16=False, gradient_checkpointing=False),
            train_dataset=datasets.Dataset.from_dict({"messages": chats}),
            processing_class=tokenizer,
        )
        return trainer.train_dataset[:]["input_ids"], losses(trainer)

    assert list(map(len, both_ways(CHAT, job))) == [4, 2]


def test_sentence_transformers():
    library = pytest.importorskip("sentence_transformers")

    def job(tokenizer):
        model = library.SentenceTransformer(MINILM, device="cpu")
        model[0].processor = tokenizer
        assert model.tokenizer is tokenizer
        return model.encode(TEXTS).tolist()

    assert list(map(len, both_ways(MINILM, job))) == [384] * 4


def test_langchain_splitter():
    splitter = pytest.importorskip("langchain_text_splitters").RecursiveCharacterTextSplitter

    def job(tokenizer):
        sized = splitter.from_huggingface_tokenizer(tokenizer, chunk_size=12, chunk_overlap=3)
        return sized.split_text(" ".join(TEXTS * 5))

    assert len(both_ways(MINILM, job)) > 5


def test_a_tokkit_tokenizer_returns_tensors():
    hub_file(MINILM)
    options = {"padding": True, "return_offsets_mapping": True, "return_tensors": "pt"}
    theirs = transformers.AutoTokenizer.from_pretrained(MINILM)(TEXTS, **options)
    torch.testing.assert_close(dict(tokkit.Tokenizer.load(MINILM)(TEXTS, **options)), dict(theirs))
