"""What an encoder reads, and the embedding that it gives for a whole sentence."""

import io
import json
import pickle
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers
from sklearn.base import clone
from skorch.callbacks import Callback

from sknlp import ContextualVectors, EntityRecognizer, WindowFeaturizer, make_ner_pipeline
from sknlp.base import progress
from sknlp.encoder import embedding, passages
from sknlp.encoder.runner import Runner
from sknlp.numeric.ragged import bounds_of, lengths
from sknlp.text.documents import Documents
from sknlp.text.scanning import scan
from sknlp.text.strings import Strings
from sknlp.vectors import contextual, uncached

TEXTS = ["The food was good, really.", "", "很好吃，送得快", "cold"]


def documents_of(texts):
    """Raw texts, in which a full stop ends a sentence."""
    tokens, bounds = scan(texts)
    shifts = np.repeat(bounds_of(lengths(texts) + 1)[:-1], np.diff(bounds))
    sentence_bounds = np.union1d(bounds, np.flatnonzero(np.array(tokens.tolist()) == ".") + 1)
    return Documents(
        tokens,
        sentence_bounds,
        sentence_bounds.searchsorted(bounds),
        None,
        tokens.starts - shifts,
        tokens.ends - shifts,
    )


def hidden_states(folder, text):
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    with torch.no_grad():
        output = transformers.AutoModel.from_pretrained(folder)(**inputs, output_hidden_states=True)
    return [layer[0].numpy() for layer in output.hidden_states]


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.fixture
def given_ids(monkeypatch):
    """Each window that a model is given, from here on."""
    seen, inputs = [], Runner._inputs
    monkeypatch.setattr(Runner, "_inputs", lambda self, rows: seen.extend(rows) or inputs(self, rows))
    embedding._passages.clear()
    return seen


def test_a_document_is_read_whole_with_its_own_spacing(models, given_ids):
    text, folder = "Good food. Cold, too.", models["byte-level"]
    rows = ContextualVectors(folder, precision="float32").embed(documents_of([text])).rows
    assert given_ids[-1] == transformers.AutoTokenizer.from_pretrained(folder)(" " + text).input_ids
    last = hidden_states(folder, " " + text)[2][-2]
    np.testing.assert_allclose(rows[-1], unit(last - last.mean()), atol=2e-3)


def test_a_document_does_not_depend_on_its_neighbours(folder):
    texts, vectors = ["good food. " * 20, "Bad. Cold."], ContextualVectors(folder)
    with uncached():
        together = vectors.embed(documents_of(texts)).rows
        alone = np.concatenate([vectors.embed(documents_of([text])).rows for text in texts])
    np.testing.assert_allclose(together, alone, atol=2e-3)


def test_a_recognizer_gives_its_encoder_whole_texts(models, given_ids):
    folder, text = models["byte-level"], "Ana is here. Good, cold food."
    pipeline = make_ner_pipeline(vectors=ContextualVectors(folder)).set_params(net__max_epochs=1)
    EntityRecognizer(pipeline).fit(["Ana came"], [[(0, 3, "PER")]]).predict([text])
    assert given_ids[-1] == transformers.AutoTokenizer.from_pretrained(folder)(" " + text).input_ids


@pytest.mark.parametrize("hidden_sizes", [(7,), (7, 5)])
def test_a_tagger_gives_the_mean_of_four_networks(models, tagged, hidden_sizes):
    X, y = tagged[0][:20], tagged[1][:20]
    members = []

    class Keep(Callback):
        def on_train_end(self, net, **_):
            members.append(net)

    pipeline = make_ner_pipeline(vectors=ContextualVectors(models["wordpiece"]), random_state=0)
    pipeline.set_params(net__max_epochs=2, net__hidden_sizes=hidden_sizes, net__callbacks=[Keep()]).fit(X, y)
    batch, tagger = pipeline[0].transform(X[:3]), pipeline[-1]
    outputs = [next(net.forward_iter(batch)) for net in members]
    assert len(outputs) == 4 and not torch.allclose(outputs[0][0], outputs[1][0])
    for net in tagger.net_, tagger.to_skorch():
        scores, transitions, _ = next(net.forward_iter(batch))
        np.testing.assert_allclose(scores, np.mean([output[0] for output in outputs], axis=0), atol=1e-4)
        np.testing.assert_allclose(transitions, np.mean([output[1] for output in outputs], axis=0), atol=1e-5)
    reloaded = pickle.loads(pickle.dumps(pipeline.set_params(net__callbacks=None)))
    assert reloaded.predict(X).tolist() == pipeline.predict(X).tolist()


def test_a_very_long_document_is_parted_between_sentences(monkeypatch):
    monkeypatch.setattr(passages, "_TOKENS_PER_PASSAGE", 5)
    assert passages.document_bounds(documents_of(["a.", "a b. " * 5, "a. b."])).tolist() == [0, 2, 8, 14, 17, 21]


def test_text_cut_by_character_is_read_like_such_tokens(models):
    starts, vectors = np.arange(5), ContextualVectors(models["wordpiece"])
    raw = Documents(Strings.of("the10"), np.array([0, 5]), np.array([0, 1]), None, starts, starts + 1)
    assert passages.passages_of(raw, raw.token_bounds)[0].spaced == bytes([1, 1, 1, 0, 1])
    assert len(np.unique(vectors.embed(raw).rows[:3], axis=0)) == 3


def test_a_pipelines_memory_notices_a_new_encoder(build_model, tmp_path):
    folder, X = build_model(), [["good"], ["Ana"]]
    pipeline = make_ner_pipeline(vectors=ContextualVectors(folder)).set_params(net__max_epochs=1, memory=str(tmp_path))
    before = clone(pipeline).fit(X, [["O"], ["B-PER"]])[0].vectors_.fingerprint
    shutil.copyfile(build_model(seed=1) / "model.safetensors", folder / "model.safetensors")
    assert clone(pipeline).fit(X, [["O"], ["B-PER"]])[0].vectors_.fingerprint != before


def test_an_encoder_from_format_1_reads_as_it_did(models):
    state = {"name": str(models["byte-level"]), "layer": 2, "device": "auto", "revision": None, "vector_size": 16}
    old = ContextualVectors.__new__(ContextualVectors)
    old.__setstate__(state)
    assert old.precision == "float32"
    sentences = Documents.of_token_lists([["Good", "food", "."], ["Cold", ",", "too", "."]])
    expected = ContextualVectors(models["byte-level"], precision="float32").embed(sentences).rows
    np.testing.assert_array_equal(old.embed(documents_of(["Good food. Cold, too."])).rows, expected)


@pytest.mark.parametrize(
    ("settings", "pool"),
    [
        (None, lambda layers: layers[2].mean(axis=0)),
        ({"pooling_mode_cls_token": False, "pooling_mode_mean_tokens": True}, lambda layers: layers[3].mean(axis=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda layers: layers[3][0]),
        ({"pooling_mode": "max"}, lambda layers: layers[3].max(axis=0)),
    ],
)
def test_the_sentence_embedding_is_the_models_own(build_model, settings, pool):
    folder = build_model(initializer_range=0.3)
    if settings:
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling/config.json").write_text(json.dumps(settings))
        modules = [{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}]
        (folder / "modules.json").write_text(json.dumps(modules))
    vectors, documents = ContextualVectors(folder, precision="float32"), Documents.of_sentences(*scan(TEXTS))
    embedded = vectors.embed(documents, sentences=True)
    expected = [unit(pool(hidden_states(folder, text))) * bool(text) for text in TEXTS]
    np.testing.assert_allclose(embedded.sentences, expected, atol=2e-3)
    np.testing.assert_allclose(embedded.rows, vectors.embed(documents).rows, atol=2e-3)
    assert vectors.embed(documents).sentences is None


def test_uncached_reads_the_cache_and_adds_nothing(models, given_ids):
    vectors = ContextualVectors(models["wordpiece"])
    vectors.embed(Documents.of_token_lists([["good"]]))
    given_ids.clear()
    with uncached():
        vectors.embed(Documents.of_token_lists([["good"], ["bad"]]))
    assert len(given_ids) == len(embedding._passages) == 1


def test_a_terminal_shows_progress(models, monkeypatch, tmp_path):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(progress, "_SECONDS_BEFORE_SHOWING", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    vectors = ContextualVectors(shutil.copytree(models["wordpiece"], tmp_path / "encoder"))
    vectors.embed(Documents.of_token_lists([["good"] * n for n in range(30)]))
    assert "Encoding" in sys.stderr.getvalue() and "100%" in sys.stderr.getvalue()


def test_an_interrupted_encoding_can_be_taken_up_again(models, monkeypatch):
    def interrupt(self, rows):
        raise KeyboardInterrupt

    vectors, documents = ContextualVectors(models["wordpiece"]), Documents.of_token_lists([["not", "seen", "yet"]])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Runner, "_inputs", interrupt)
        vectors.embed(documents)
    assert vectors.embed(documents).rows.any(axis=1).all()


def test_a_text_to_classify_is_read_as_it_is_less_its_layout(models, monkeypatch):
    read, pieces = [], passages._pieces
    monkeypatch.setattr(
        passages, "_pieces", lambda tokenizer, text, *rest: (read.append(text), pieces(tokenizer, text, *rest))[1]
    )
    texts = ["预计10月,CBA开赛", "In the UK, <b>NO ONE</b> didn't  go"]
    WindowFeaturizer(vectors=ContextualVectors(models["wordpiece"])).fit_transform(texts)
    assert sorted(read) == ["In the UK, NO ONE didn't  go", texts[0]]


def test_a_stated_prompt_and_limit_are_used(build_model):
    folder = build_model()
    (folder / "pool").mkdir()
    for name, content in {
        "modules.json": [{"type": "models.Pooling", "path": "pool"}],
        "pool/config.json": {"pooling_mode": "mean"},
        "sentence_bert_config.json": {"max_seq_length": 12},
    }.items():
        (folder / name).write_text(json.dumps(content))
    without = WindowFeaturizer(vectors=ContextualVectors(folder)).fit(["a"])
    prompts = {"prompts": {"query": "good: "}, "default_prompt_name": "query"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    contextual._describe.cache_clear()
    prompted = WindowFeaturizer(vectors=ContextualVectors(folder)).fit(["a"])
    expected = without.transform(["good: food"]).sentence_vectors
    np.testing.assert_allclose(prompted.transform(["food"]).sentence_vectors, expected, atol=2e-3)
    # Beyond the limit, a later word does not reach the first, but is read.
    first, second = (without.transform(["the " * 14 + last]).word_vectors for last in ("food", "good"))
    assert np.array_equal(first[0], second[0]) and not np.array_equal(first[-1], second[-1])
