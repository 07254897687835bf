import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import transformers

import sknlp
from sknlp import ContextualVectors, distill, make_ner_pipeline
from sknlp.encoder import embedding
from sknlp.models.adapter import as_model
from sknlp.models.hub_tagger import HubTagger
from sknlp.text.documents import Documents


@pytest.mark.parametrize(
    "tags", ["B-X I-X O B-X B-X B-Y", "I-X I-X O I-X B-X I-Y", "B-X E-X O S-X S-X S-Y", "B_X I_X O B_X B_X B_Y"]
)
def test_a_hub_models_tags_become_spans_in_any_scheme(tags):
    names = sorted(set(tags.split()))
    chances = 0.01 + np.eye(len(names), dtype=np.float32)[[names.index(tag) for tag in tags.split()]]
    finder = HubTagger(SimpleNamespace(tags=names, tag_probabilities=lambda _: chances), {})
    found = finder.find(Documents.of_token_lists([list("abcdef")]))
    assert np.transpose(found.spans).tolist() == [[0, 2, 0], [3, 4, 0], [4, 5, 0], [5, 6, 1]]


@pytest.mark.parametrize(
    ("architecture", "labels"),
    [("BertForTokenClassification", ["O", "B-X", "I-X"]), ("BertForSequenceClassification", ["X", "other"])],
)
def test_a_finetuned_model_teaches_without_labels_and_is_not_needed_afterwards(
    architecture, labels, build_model, reviews, python, tmp_path
):
    folder = build_model(architecture=architecture, id2label=dict(enumerate(labels)), initializer_range=0.5)
    texts = reviews[0][:150]
    if "other" in labels:
        # A random model gives one class to every text, so its head is moved to their middle.
        model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
        chances = as_model(folder).answer(texts).chances
        model.classifier.bias.data[0] -= float(np.median(np.log(chances[:, 0] / chances[:, 1])))
        model.save_pretrained(folder := shutil.copytree(folder, tmp_path / "centred"))
    student, teacher = distill(folder, texts, labels={"X": "mine"}), as_model(folder, labels={"X": "mine"})
    answers = teacher.as_y(teacher.answer(texts))
    assert "mine" in str(answers) and student.score(texts, answers) > 0.5
    sknlp.save(student, tmp_path / "student")
    shutil.rmtree(folder)
    code = "import sys, sknlp; sys.modules['transformers'] = None; print(sknlp.load('student').predict(sys.argv))"
    assert "mine" in python("-c", code, *texts[:40], cwd=tmp_path)


def test_a_contextual_teacher_keeps_nothing_of_the_unlabelled_text(models, tagged, monkeypatch):
    X, y = tagged
    teacher = make_ner_pipeline(vectors=ContextualVectors(models["wordpiece"]), random_state=0).fit(X[:100], y[:100])
    before = len(embedding._passages)
    student = distill(teacher, X[100:300], X[:100], y[:100])
    assert len(embedding._passages) == before and student[0].vectors_ is None and student.score(X[:100], y[:100]) > 0.8


def test_a_plain_encoder_is_no_teacher(models):
    with pytest.raises(ValueError, match="not fine-tuned"):
        distill(models["wordpiece"], ["a text"])
