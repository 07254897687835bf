import os
import pickle
import shutil
import sys

import cachetools
import joblib
import numpy as np
import pytest
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file
from sklearn.model_selection import GridSearchCV

import sknlp
from sknlp import ContextualVectors, WindowFeaturizer, WordVectors, make_sentiment_pipeline
from sknlp.encoder import embedding
from sknlp.encoder.embedding import Encoder
from sknlp.metrics import flatten
from sknlp.vectors import uncached
from sknlp.vectors.pieces import read_vocabulary


def token_vectors(vectors, sentences):
    return WindowFeaturizer(vectors=vectors).fit_transform(sentences).word_vectors.astype(np.float32)


def test_tokens_get_their_own_pieces_from_the_chosen_layer(folder):
    tokens = ["the", "waiterless", "好", "food", "!"]
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    pieces = [tokenizer.encode(" " + token, add_special_tokens=False).ids for token in tokens]
    ids = torch.tensor([[2, *np.concatenate(pieces), 3]])
    states = transformers.AutoModel.from_pretrained(folder)(ids, output_hidden_states=True).hidden_states[2][0, 1:-1]
    # A piece that is only the space before a word belongs to no token.
    is_space = torch.tensor([tokenizer.id_to_token(piece) in "Ġ▁" for piece in ids[0, 1:-1].tolist()])
    expected = torch.stack([part.sum(0) for part in (states * ~is_space[:, None]).split(list(map(len, pieces)))])
    expected = torch.nn.functional.layer_norm(expected, (16,)).detach() / 4
    vectors = ContextualVectors(folder, layer=2, precision="float32")
    found = token_vectors(vectors, [tokens, ["a", "longer", "sentence"] * 3])[:5]
    assert (np.sum(found * expected.numpy(), axis=1) > 0.8).all()
    np.testing.assert_allclose(found[[0, 3]], expected[[0, 3]], atol=2e-3)


def test_no_token_is_cut_off_and_one_without_pieces_gets_a_row(folder):
    vectors = ContextualVectors(folder, layer=1)
    long = token_vectors(vectors, [["good", "food", "好"] * 70])
    np.testing.assert_allclose(np.linalg.norm(long, axis=1), np.ones(210), atol=1e-2)
    odd = token_vectors(vectors, [["good", "", "\u200b", "\ud800", "food"], [], [""]])
    assert odd.shape == (6, 16) and np.isfinite(odd).all() and odd[[0, 4]].any(axis=1).all() and not odd[1].any()


def test_a_search_encodes_each_sentence_once(models, task, monkeypatch):
    pipeline, X, y = task
    encoded, encode = [], Encoder.encode
    embedding._passages.clear()
    monkeypatch.setattr(Encoder, "encode", lambda self, some, bar: encoded.extend(some) or encode(self, some, bar))
    pipeline.set_params(features__vectors=ContextualVectors(models["wordpiece"]))
    search = GridSearchCV(pipeline, {"net__dropout": [0, 0.1]}, cv=2, error_score="raise").fit(X, y)
    # A tagger also learns from the sentences in lower case.
    assert len(X) <= len(encoded) == len(set(encoded)) <= 2 * len(X)
    assert pickle.loads(pickle.dumps(search)).predict(X).tolist() == search.predict(X).tolist()


def test_the_cache_is_bounded(models, monkeypatch):
    monkeypatch.setattr(embedding, "_passages", cachetools.LRUCache(2000, embedding._size))
    assert token_vectors(ContextualVectors(models["wordpiece"]), [["good"] * n for n in range(1, 12)]).all(axis=1).all()
    assert 0 < len(embedding._passages) < 5


def test_static_vectors_for_any_word(folder):
    vectors = WordVectors.from_pretrained(folder)
    assert "waiterless" in vectors and "好吃吗" in vectors and "\U0001f9ff" not in vectors
    assert np.linalg.norm(vectors["food"] - vectors["waiter"]) > 0.1
    np.testing.assert_allclose(vectors["good food"], (vectors["good"] + vectors["food"]) / 2**0.5, atol=1e-6)
    np.testing.assert_array_equal(vectors["ｆood"], vectors["food"])


def test_static_vectors_predict_without_torch(models, reviews, python, tmp_path):
    vectors = WordVectors.from_pretrained(models["byte-level"])
    pipeline = make_sentiment_pipeline(vectors=vectors, random_state=0).set_params(net__max_epochs=2).fit(*reviews)
    joblib.dump(pipeline, tmp_path / "model")
    code = (
        "import joblib, sys; print(joblib.load('model').predict_proba(['waiterless'])[0, 0]);"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    assert float(python("-c", code, cwd=tmp_path)) == pytest.approx(pipeline.predict_proba(["waiterless"])[0, 0])


def test_wordpiece_words_are_cut_as_their_tokenizer_cuts_them(models, tagged):
    tokenizer = tokenizers.Tokenizer.from_file(str(models["wordpiece"] / "tokenizer.json"))
    vectors = WordVectors.from_pretrained(models["wordpiece"])
    rows = read_vocabulary(tokenizer, tokenizer.get_vocab_size())[0].values()
    table = dict(zip(rows, vectors._state["matrix"], strict=True))
    encoded = {word: tokenizer.encode(word, add_special_tokens=False).ids for word in [*flatten(tagged[0]), "a-la好吃"]}
    known = {word: ids for word, ids in encoded.items() if 1 not in ids and not word.isupper()}
    assert len(known) > 300
    for word, ids in known.items():
        np.testing.assert_allclose(vectors[word], sum(map(table.get, ids)) / len(ids) ** 0.5, atol=1e-5)


def test_a_word_that_is_a_piece_is_not_cut(build_model):
    folder = build_model("sentencepiece")
    texts = ["[UNK]", "▁out", "look", "outlook", "▁一", "切", "一切", "😀", "s"]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram([(text, -1.0) for text in texts], unk_id=0))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="[UNK]").save_pretrained(folder)
    vectors = WordVectors.from_pretrained(folder)
    rows = dict(zip(texts[1:], vectors._state["matrix"], strict=True))
    for word in "outlook", "一切", "😀":
        np.testing.assert_array_equal(vectors[word], rows[word])
    # Characters that no piece holds are skipped, and only a word made of them has no vector.
    np.testing.assert_array_equal(vectors["😀\ufe0f🧿"], rows["😀"])
    assert "🧿" not in vectors

    format_1 = {name: array for name, array in vectors._state.items() if name != "keeps_whole"}
    (old := WordVectors.__new__(WordVectors)).__setstate__(format_1)
    np.testing.assert_allclose(old["outlook"], (rows["▁out"] + rows["look"]) / 2**0.5, atol=1e-6)


@pytest.mark.parametrize("load", [WordVectors.from_pretrained, ContextualVectors])
def test_safe_model_files_hold_hub_vectors(models, load, reviews, tmp_path):
    X, y = reviews[0][:50], reviews[1][:50]
    pipeline = make_sentiment_pipeline(vectors=load(models["wordpiece"])).set_params(net__max_epochs=1).fit(X, y)
    sknlp.save(pipeline, tmp_path / "model")
    np.testing.assert_array_equal(sknlp.load(tmp_path / "model").predict_proba(X), pipeline.predict_proba(X))


def test_loading_is_lazy_and_errors_say_what_to_do(models, monkeypatch, tmp_path):
    with pytest.raises(ValueError, match="layer must be from 1 to 3"):
        token_vectors(ContextualVectors(models["wordpiece"], layer=4), [["a"]])
    monkeypatch.setitem(sys.modules, "transformers", None)
    vectors = ContextualVectors(tmp_path)
    for use in (lambda: token_vectors(vectors, [["a"]])), lambda: WordVectors.from_pretrained(tmp_path):
        with pytest.raises(ImportError, match="pip install transformers"):
            use()


def test_a_models_own_code_is_not_run(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(ValueError, match="custom code"):
        token_vectors(ContextualVectors(tmp_path), [["a"]])
    assert not (tmp_path / "ran").exists()


def test_a_saved_encoder_asks_for_no_gpu():
    assert pickle.loads(pickle.dumps(ContextualVectors("name", device="cuda"))).device == "auto"


def test_a_folder_that_changed_is_an_error_and_a_copy_of_it_is_not(build_model, models, tmp_path):
    folder = shutil.copytree(models["wordpiece"], tmp_path / "encoder")
    saved = pickle.dumps(fitted := WindowFeaturizer(vectors=ContextualVectors(folder)).fit([["good"]]))
    before = fitted.transform([["good"]]).word_vectors

    shutil.rmtree(folder)
    with pytest.raises(FileNotFoundError, match="put that folder back"):
        fitted.transform([["good"]])
    shutil.copytree(models["wordpiece"], folder, copy_function=shutil.copyfile)
    (folder / "notes.txt").write_text("not part of the model")
    np.testing.assert_array_equal(pickle.loads(saved).transform([["good"]]).word_vectors, before)

    shutil.copyfile(build_model(seed=1) / "model.safetensors", folder / "model.safetensors")
    for model in fitted, pickle.loads(saved):
        with pytest.raises(ValueError, match="has changed since this model was fitted"):
            model.transform([["good"]])
    assert not np.allclose(fitted.fit([["good"]]).transform([["good"]]).word_vectors, before, atol=0.01)


@pytest.mark.parametrize("load", [WordVectors.from_pretrained, ContextualVectors])
@pytest.mark.parametrize(
    "damage",
    [
        lambda weights: {"wrapper." + name: weight for name, weight in weights.items()},
        lambda weights: {name: weight for name, weight in weights.items() if "layer.0.output" not in name},
        lambda weights: weights | {"embeddings.word_embeddings.weight": torch.ones(5, 16)},
    ],
)
def test_weights_are_never_left_random(models, load, damage, tmp_path):
    folder = shutil.copytree(models["wordpiece"], tmp_path / "encoder")
    save_file(damage(load_file(models["wordpiece"] / "model.safetensors")), folder / "model.safetensors")
    with pytest.raises(ValueError, match=r"lacks \d+ of the weights"):
        token_vectors(load(folder), [["good"]])


def test_a_folder_without_a_tokenizer_or_with_cut_weights_is_an_error(models, tmp_path):
    bare = shutil.copytree(models["wordpiece"], tmp_path / "bare", ignore=shutil.ignore_patterns("tokenizer*"))
    with pytest.raises((ValueError, OSError), match="tokenizer"):
        token_vectors(ContextualVectors(bare), [["good"]])
    cut = shutil.copytree(models["wordpiece"], tmp_path / "cut")
    os.truncate(cut / "model.safetensors", 5000)
    with pytest.raises(OSError, match=r"Cannot load the model .*cut"):
        token_vectors(ContextualVectors(cut), [["good"]])


T5 = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 3, "num_heads": 2}
BART = {"decoder_layers": 1, "decoder_attention_heads": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        ("BertForMaskedLM", {}),
        ("XLNetModel", {"d_model": 16, "d_inner": 16, "n_head": 2, "d_head": 8, "n_layer": 3}),
        ("LongformerModel", {"attention_window": [4, 4, 4], "max_position_embeddings": 26, "pad_token_id": 0}),
        ("LongformerModel", {"attention_window": 8, "max_position_embeddings": 66, "pad_token_id": 1}),
        ("T5EncoderModel", T5),
        ("T5ForConditionalGeneration", T5),
        ("BartModel", BART),
        ("GPT2Model", {"bos_token_id": 2, "eos_token_id": 3}),
        ("ModernBertModel", {"pad_token_id": 0}),
    ],
)
def test_other_architectures(build_model, architecture, settings):
    vectors = ContextualVectors(build_model(architecture=architecture, **settings))
    sentences = [["good", "food"], ["bad", "food", "again"], ["the", "food"] * 300]
    with uncached():
        together, alone = token_vectors(vectors, sentences), token_vectors(vectors, sentences[:1])
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), np.ones(605), atol=1e-2)
    np.testing.assert_allclose(together[:2], alone, atol=2e-3)
    assert not np.array_equal(together[1], together[3])


@pytest.mark.skipif(not os.environ.get("SKNLP_TEST_HUB"), reason="downloads a model; set SKNLP_TEST_HUB=1")
@pytest.mark.parametrize("load", [WordVectors.from_pretrained, ContextualVectors])
def test_a_real_model_by_name(load, reviews):
    pipeline = make_sentiment_pipeline(vectors=load("sentence-transformers/all-MiniLM-L6-v2"), random_state=0).fit(
        *reviews
    )
    unseen = ["superb", "marvelous", "splendid", "magnificent", "dreadful", "nasty", "horrific", "pathetic"]
    scores = pipeline.decision_function([f"The food was {word}." for word in unseen])
    assert scores[:4].min() > scores[4:].max()
    assert load is not ContextualVectors or len(pipeline[0].vectors_.revision) == 40
