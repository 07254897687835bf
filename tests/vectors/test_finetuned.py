import numpy as np
import pytest
import torch
import transformers

from sknlp.encoder.finetuned import is_finetuned, load_finetuned
from sknlp.text.documents import Documents

TAGS = ["B-PER", "O", "I-PER"]
TEXTS = ["the food was good", "很好吃", "", "cold"]


@pytest.fixture
def build(build_model):
    def build(architecture, labels, **settings):
        settings |= {"id2label": dict(enumerate(labels)), "initializer_range": 0.5}
        return build_model(architecture=architecture, **settings)

    return build


def logits_of(folder, text):
    architecture = transformers.AutoConfig.from_pretrained(folder).architectures[0]
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    with torch.no_grad():
        return getattr(transformers, architecture).from_pretrained(folder)(**inputs).logits[0], inputs


def test_each_token_is_tagged_by_its_first_piece(build):
    folder = build("BertForTokenClassification", TAGS)
    tagger = load_finetuned(folder, precision="float32")
    found = tagger.tag_probabilities(Documents.of_token_lists([["good"] * 9, [], ["the", "waiterless", "", "food"]]))
    logits, inputs = logits_of(folder, "the waiterless food")
    assert len(logits) > 5 and is_finetuned(folder) and tagger.tags == TAGS and found.dtype == np.float32
    expected = logits[[inputs.word_ids().index(word) for word in range(3)]].softmax(dim=1)
    np.testing.assert_allclose(found[[9, 10, 12]], expected, atol=1e-4)
    assert found[11].tolist() == [0, 1, 0]


def test_every_token_of_a_long_document_is_tagged(build):
    tagger = load_finetuned(build("BertForTokenClassification", TAGS))
    found = tagger.tag_probabilities(Documents.of_token_lists([["waiterless", "food"] * 50]))
    np.testing.assert_allclose(found.sum(axis=1), np.ones(100), atol=1e-5)
    assert found.min() > 0


@pytest.mark.parametrize("architecture", ["BertForSequenceClassification", "GPT2ForSequenceClassification"])
def test_texts_are_classified_as_transformers_does(build, architecture):
    folder = build(architecture, ["bad", "good", "so-so"], eos_token_id=1, bos_token_id=2)
    classifier = load_finetuned(folder, precision="float32")
    expected = np.stack([logits_of(folder, text)[0].softmax(dim=0) for text in TEXTS])
    np.testing.assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-4)
    assert not classifier.is_multilabel and classifier.predict_proba([]).shape == (0, 3)


def test_the_end_of_a_long_text_counts(build):
    classifier = load_finetuned(build("BertForSequenceClassification", ["bad", "good"]))
    one, other = classifier.predict_proba(["good " * 40 + ending * 40 for ending in ("good ", "好")])
    assert abs(one - other).max() > 1e-3 and one.sum() == pytest.approx(1)


def test_a_loaded_model_outlives_its_files(build):
    folder = build("BertForSequenceClassification", ["bad", "good"])
    classifier, weights = load_finetuned(folder), folder / "model.safetensors"
    before = classifier.predict_proba(TEXTS)
    weights.write_bytes(bytes(weights.stat().st_size))
    np.testing.assert_array_equal(classifier.predict_proba(TEXTS), before)


def test_several_labels(build):
    folder = build("BertForSequenceClassification", list("abcd"), problem_type="multi_label_classification")
    classifier = load_finetuned(folder, precision="float32")
    expected = np.stack([logits_of(folder, text)[0].sigmoid() for text in TEXTS])
    np.testing.assert_allclose(classifier.predict_proba(TEXTS), expected, atol=1e-4)
    assert classifier.is_multilabel


def test_models_without_classes_are_refused(models, build):
    assert not is_finetuned(models["wordpiece"])
    with pytest.raises(ValueError, match=r"not fine-tuned.*ContextualVectors"):
        load_finetuned(models["wordpiece"])
    with pytest.raises(ValueError, match="predicts a number"):
        load_finetuned(build("BertForSequenceClassification", ["score"]))
