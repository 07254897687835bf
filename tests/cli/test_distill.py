import json
import re
from pathlib import Path

import pytest

import sknlp
from sknlp.io import write_conll, write_spans

pytestmark = pytest.mark.filterwarnings("always::UserWarning")


@pytest.fixture(scope="module")
def hub_model(tmp_path_factory, reviews):
    """Saves a tiny random BERT. Given labels, it has a head that always answers with the last."""
    import tokenizers
    import torch
    import transformers

    def build(architecture, labels=()):
        # Training a tokenizer would number its pieces otherwise on each run.
        words = sorted(set(re.findall(r"[a-z]+|\S", " ".join(reviews[0]).lower())))
        vocabulary = {word: number for number, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words])}
        folder, trained = tmp_path_factory.mktemp("hub"), tokenizers.BertWordPieceTokenizer(vocabulary)
        tokenizer = tokenizers.Tokenizer.from_str(trained.to_str())
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, unk_token="[UNK]").save_pretrained(folder)
        sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
        config = transformers.BertConfig(
            vocab_size=trained.get_vocab_size(), id2label=dict(enumerate(labels)) or None, **sizes
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            model = getattr(transformers, architecture)(config)
        if labels:
            model.classifier.bias.data[-1] = 10
        model.save_pretrained(folder)
        return folder

    return build


@pytest.fixture
def lesson(run, reviews):
    """Labelled reviews with the classes 0 and 1, others to score on, and all of them again without labels."""
    lines = [f"{text}\t{int(label == 'positive')}" for text, label in zip(*reviews, strict=True)]
    Path("data.tsv").write_text("\n".join(["body\tstars", *lines[:100]]), encoding="utf-8")
    Path("dev.tsv").write_text("\n".join(["body\tstars", *lines[90:130]]), encoding="utf-8")
    Path("raw.txt").write_text("\n".join(text.upper() for text in reviews[0][:300]), encoding="utf-8")
    options = "--text-column body --label-column stars --unlabelled raw.txt -o student"
    return ["distill", "sentiment", "data.tsv", *options.split()]


def table(printed):
    header, *rows = (re.split(r"\s\s+", line) for line in printed.out.split("\n\n")[0].splitlines())
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


@pytest.mark.parametrize("options", [[], ["--dev", "dev.tsv"]])
def test_held_out_texts_reach_no_model_that_is_scored(run, lesson, hub_model, reviews, monkeypatch, options):
    fits, fit = [], sknlp.WindowFeaturizer.fit_transform

    def spy(self, X, *arguments, **keywords):
        fits.append("\n".join(X).casefold())
        return fit(self, X, *arguments, **keywords)

    monkeypatch.setattr(sknlp.WindowFeaturizer, "fit_transform", spy)
    texts = [text.upper() for text in reviews[0][:300]]
    Path("raw.txt").write_text("\n".join(f"{a}。{b}" for a, b in zip(texts[::2], texts[1::2], strict=True)), "utf-8")
    printed = run(*lesson, "--teacher", hub_model("BertModel"), *options)
    unseen = [row for row in range(130) if not any(texts[row].casefold() in learned for learned in fits[:3])]
    assert set(unseen) >= set(range(90, 130)) if options else sum(row < 100 for row in unseen) >= 20
    assert list(table(printed)) == ["alone", "teacher", "student"] and sknlp.load("student")[0].vectors is None
    # Without a dev set, the student that is saved has learned every row.
    assert len(fits) == 3 if options else all(text.casefold() in fits[-1] for text in texts)


def test_a_teacher_that_comes_fitted_is_scored_only_on_dev(run, lesson, files):
    options = ["--teacher", files / "sentiment", "--labels", "positive=1", "--labels", "negative=0"]
    without = run(*lesson, *options)
    assert list(table(without)["teacher"]) == ["samples a second"] and "agree" in without.out and "--dev" in without.out
    assert float(table(run(*lesson, *options, "--dev", "dev.tsv"))["teacher"]["accuracy"]) > 0.9
    assert sknlp.load("student").classes_.tolist() == [0, 1]
    assert "--labels" in run(*lesson, *options[:2], status=1).err


def test_a_fine_tuned_tagger_needs_no_labels(run, hub_model, tagged):
    write_conll("raw.conll", tagged[0][:60], tagged[1][:60])
    teacher = hub_model("BertForTokenClassification", ["O", "I-MISC", "B-MISC"])
    printed = run(
        "distill", "ner", "--unlabelled", "raw.conll", "--teacher", teacher, "--labels", "MISC=WORD", "-o", "student"
    )
    assert list(table(printed)) == ["teacher", "student"] and "agree at 1.0000" in printed.out
    assert json.loads(run("predict", "student", "--tokens", stdin=b"in\nOslo").out)["tags"] == ["B-WORD", "B-WORD"]


def test_the_fast_model_teaches_itself_from_tokens_and_raw_text(run, tagged, spanned):
    write_conll("data.conll", tagged[0][:150], tagged[1][:150])
    Path("raw.txt").write_text("\n".join(spanned[0][150:]), encoding="utf-8")
    scores = table(run("distill", "ner", "data.conll", "--unlabelled", "raw.txt", "--teacher", "self", "-o", "student"))
    assert (
        scores["alone"]["entity F1"] == scores["teacher"]["entity F1"] and float(scores["student"]["entity F1"]) > 0.3
    )
    assert "London" in run("predict", "student", stdin=b"He lives in London").out.partition("entities")[2]


def test_texts_with_spans_are_labelled_data_too(run, spanned):
    write_spans("data.jsonl", spanned[0][:150], spanned[1][:150])
    Path("raw.txt").write_text("\n".join(spanned[0][150:]), encoding="utf-8")
    options = "--unlabelled", "raw.txt", "--teacher", "self", "-o", "student"
    assert float(table(run("distill", "ner", "data.jsonl", *options))["student"]["entity F1"]) > 0.3
    assert sknlp.load("student").labels == ["LOC", "ORG", "PER"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("sentiment --teacher self", "labelled DATA"),
        ("ner --teacher {}/sentiment", "not for ner"),
        ("ner --teacher missing.sknlp", "no model file"),
        ("ner --teacher {}/ner --labels PER", "OLD=NEW"),
        ("ner --teacher {}/ner --unlabelled empty.txt", "empty.txt holds no text"),
    ],
)
def test_mistakes(run, lesson, files, options, message):
    Path("empty.txt").write_text("\n \n", encoding="utf-8")
    arguments = ["distill", *options.format(files).split(), "--unlabelled", "raw.txt", "-o", "student"]
    assert message in run(*arguments, status=1).err and not Path("student").exists()


def test_descriptions_teach_without_any_labelled_file(run, lesson, hub_model):
    Path("classes.json").write_text('{"1": ["good", "很好"], "0": "bad"}', encoding="gb18030")
    options = "--unlabelled raw.txt --descriptions classes.json -o student --teacher"
    printed = run("distill", "sentiment", *options.split(), hub_model("BertModel"))
    student = sknlp.load("student")
    assert list(table(printed)) == ["teacher", "student"]
    assert student.classes_.tolist() == ["0", "1"] and student[0].vectors is None


def test_described_classes_are_matched_with_numbers_in_the_data_and_kept_beyond_them(run, lesson, hub_model):
    Path("classes.json").write_text('{"1": "good", "0": "bad", "2": "so so"}', encoding="utf-8")
    printed = run(*lesson, "--descriptions", "classes.json", "--teacher", hub_model("BertModel"))
    assert list(table(printed)) == ["alone", "teacher", "student"]
    assert {0, 1} <= set(sknlp.load("student").classes_.tolist()) <= {0, 1, 2}


@pytest.mark.parametrize(
    ("task", "content", "teacher", "message"),
    [
        ("sentiment", '{"a": "good",\n"b" "bad"}', "an/encoder", "classes.json: Expecting ':' delimiter: line 2"),
        ("sentiment", '{"a": "good", "b": ""}', "an/encoder", "classes.json: The description of 'b'"),
        ("sentiment", '["good", "bad"]', "an/encoder", "Expected JSON like {"),
        ("sentiment", '{"a": "good", "b": "bad"}', "self", "must be a sentence encoder"),
        ("ner", '{"a": "good", "b": "bad"}', "an/encoder", "--descriptions is for sentiment"),
    ],
)
def test_descriptions_that_cannot_be_used(run, lesson, task, content, teacher, message):
    Path("classes.json").write_text(content, encoding="utf-8")
    options = "--unlabelled raw.txt --descriptions classes.json -o student --teacher"
    assert message in run("distill", task, *options.split(), teacher, status=1).err
