import pytest
import tokenizers
import torch
import transformers

KINDS = ["wordpiece", "byte-level", "sentencepiece"]


def train_tokenizer(kind, texts):
    options = {"vocab_size": 900, "special_tokens": ["[PAD]", "[UNK]", "[CLS]", "[SEP]"], "show_progress": False}
    if kind == "wordpiece":
        tokenizer = tokenizers.BertWordPieceTokenizer(lowercase=False)
    elif kind == "byte-level":
        tokenizer = tokenizers.ByteLevelBPETokenizer()
    else:
        tokenizer, options = tokenizers.SentencePieceUnigramTokenizer(), options | {"unk_token": "[UNK]"}
    tokenizer.train_from_iterator(texts, **options)
    tokenizer = tokenizers.Tokenizer.from_str(tokenizer.to_str())
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="[UNK]", pad_token="[PAD]")


@pytest.fixture(scope="session")
def build_model(tmp_path_factory, reviews):
    """Saves a random model, by default a three-layer BERT of 24 positions, with a tokenizer for the reviews."""
    trained = {kind: train_tokenizer(kind, reviews[0]) for kind in KINDS}

    def build(kind="wordpiece", architecture="BertModel", seed=0, **settings):
        folder, model_class = tmp_path_factory.mktemp(kind), getattr(transformers, architecture)
        trained[kind].save_pretrained(folder)
        if not architecture.startswith(("XLNet", "T5")):
            sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3}
            settings = sizes | {"max_position_embeddings": 24} | settings
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            model_class(model_class.config_class(vocab_size=len(trained[kind]), **settings)).save_pretrained(folder)
        return folder

    return build


@pytest.fixture(scope="session")
def models(build_model):
    return {kind: build_model(kind) for kind in KINDS}


@pytest.fixture(params=KINDS)
def folder(request, models):
    return models[request.param]
