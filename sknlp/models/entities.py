"""The task of finding entities: in texts with spans, or in token lists with tags. An answer is a list of `Entity`."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from itertools import accumulate, pairwise
from json.encoder import encode_basestring
from typing import Any

import numpy as np

from sknlp.base.inputs import holds_texts, take
from sknlp.base.labelled import Labelled
from sknlp.base.markup import entities_html, type_colours
from sknlp.entities.spans import Entity, Found, Span, Spans, as_spans, outermost, span_lists, without_conflicts
from sknlp.entities.spelling import is_outside
from sknlp.entities.tags import IOB2, Notation, Tagged, as_tag_lists, check_lengths, spans_of, tags_of
from sknlp.metrics import PairedEntities, entity_confusion_matrix
from sknlp.models.base import DIGITS, Answers, Judgement, Mentions, Mistake, Model, Teaching, encode_json
from sknlp.ner.alignment import SpannedTexts
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.ner.sharing import share_evidence
from sknlp.numeric.ragged import lengths
from sknlp.text.documents import Source
from sknlp.text.folding import encode
from sknlp.text.strings import Sentence, as_sentences

# A mistake is shown with so many characters on each side.
_CONTEXT = 80
# Opening a row costs as much as labelling so many tokens. Without this, rows of one odd word would fill a round.
_WORK_OF_A_ROW = 5
# The least sure rows are much alike, such as the lines of one table. Noise of this scale lets other kinds in.
_LUCK = 0.15


@dataclass(frozen=True, eq=False)
class EntitiesInTexts(Model):
    task, purpose, counted, has_spans = "ner", "finds entities", ("type", "entities"), True
    subject, measure, added_columns, takes_column_files = "entity", "entity_f1", ("entities",), True

    # Each row's entities: ranges of characters for texts, and of tokens for token lists.
    find: Callable[[list], Iterable[Sequence[Entity]]]
    recognizer: EntityRecognizer | None = None
    notation: Notation = IOB2

    @classmethod
    def of(cls, estimator: Any) -> "EntitiesInTexts":
        """Around a recognizer or a tagger's pipeline. On tokens, the latter's entities are all that its tags mark."""
        recognizer = of_tokens = estimator
        if not isinstance(estimator, EntityRecognizer):
            recognizer = EntityRecognizer.around(estimator)
            of_tokens = EntityRecognizer.around(estimator).set_params(threshold=0)
            of_tokens.tagger_[-1].habits_ = of_tokens.tagger_[-1].habits_ | {"edge_symbols": None}

        def find(rows: list) -> np.ndarray:
            return recognizer.predict(rows) if holds_texts(rows) else of_tokens.predict_tokens(rows)

        return cls(estimator, recognizer.labels, find, recognizer, recognizer.tagger_[-1].notation)

    @classmethod
    def marks(cls, data: Labelled) -> list[list]:
        return [as_spans(row, number) for number, row in enumerate(data.y)]

    def suited_to(self, rows: list) -> Model:
        task = EntitiesInTexts if holds_texts(rows) else EntitiesInTokens
        return task(**{field.name: getattr(self, field.name) for field in fields(self)})

    def with_patterns(self, patterns: Any) -> Model:
        assert self.recognizer
        return self.of(copy(self.recognizer).set_params(patterns=patterns)).renamed(self.names)

    def facts(self) -> dict[str, str]:
        assert self.recognizer
        counts = (f"{len(entries):,} for {label}" for label, entries in (self.recognizer.patterns or {}).items())
        facts = super().facts() | {"Task": self.task + ", with nested entities" * bool(self.recognizer.inner_taggers_)}
        return facts | ({"Patterns": ", ".join(counts)} if self.recognizer.patterns else {})

    def answer(self, rows: list) -> Answers:
        found = self.find(rows)
        if self.names:
            named = ([each._replace(label=self.names.get(each.label, each.label)) for each in row] for row in found)
            found = ([entity for entity in row if entity.label is not None] for row in named)
        return Answers(rows, np.fromiter(found, object, len(rows)))

    def rehearse(self, rows: list) -> None:
        # A recognizer's `predict` takes only texts, and a bare pipeline's only token lists.
        if holds_texts(rows) or self.estimator is self.recognizer:
            self.answer(rows)
        else:
            super().rehearse(rows)
        if self.recognizer is None:
            return
        # The rows may hold nothing that this model takes for an entity.
        spans = Spans(np.array([0, 1]), np.array([1, 2]), np.array([0, 0]))
        source = Source(encode("aa"), np.array([0, 3]), spans[0])
        share_evidence(Found(spans, ["A"], np.ones((2, 1), np.float32)), source)
        if self.recognizer.patterns or self.recognizer.inner_taggers_:
            without_conflicts(spans, spans.starts, may_nest=True)

    def as_y(self, answers: Answers) -> list:
        return [[entity[:3] for entity in row] for row in answers.chosen]

    def marks_of(self, answers: Answers) -> list[list]:
        return answers.chosen.tolist()

    def confidences(self, answers: Answers) -> np.ndarray:
        return np.array([min((entity.score for entity in row), default=np.nan) for row in answers.chosen])

    def mentions(self, rows: list) -> Mentions:
        found = self.marks_of(self.answer(rows))
        flat = [entity for row in found for entity in row]
        names = [f"{' '.join(entity.text.split())} ({entity.label})" for entity in flat]
        scores = np.array([entity.score for entity in flat]).reshape(-1, 1)
        ranges = np.array([entity[:2] for entity in flat], np.int64).reshape(-1, 2)
        owners = np.repeat(np.arange(len(rows)), lengths(found))
        return Mentions([""], names, owners, np.ones_like(scores), scores, ranges, are_words=True)

    def uncertainties(self, rows: list) -> np.ndarray:
        """The number of tokens that are expected to be wrong, for the work of labelling the row."""
        if not self.recognizer:
            return np.nan_to_num(1 - self.confidences(self.answer(rows)))
        cut = self.tokens(rows)
        wrong = [(1 - chances.max(axis=1)).sum() for chances in _marginals(self.recognizer.tagger_, cut)]
        luck = np.exp(np.random.default_rng(0).gumbel(0, _LUCK, len(rows)))
        return luck * wrong / (lengths(cut) + _WORK_OF_A_ROW)

    def judge(self, answers: Answers, data: Labelled) -> Judgement:
        return self._judgement(answers, self.marks(data), self.marks_of(answers))

    def _judgement(self, answers: Answers, given: list, predicted: list) -> Judgement:
        tally = PairedEntities.of(given, predicted).tally()
        return EntityJudgement(self, answers, self.texts(answers.rows), tally, given, predicted)

    def tokens(self, rows: list) -> list[list[tuple[str, int, int]]]:
        """Each row's tokens, with their ranges in its text."""
        assert self.recognizer
        return self.recognizer.tokenize(rows)

    def values(self, answers: Answers) -> list[tuple]:
        return [([each._asdict() | {"score": round(each.score, DIGITS)} for each in row],) for row in answers.chosen]

    def cells(self, answers: Answers) -> list[tuple]:
        return [(_as_json(row),) for row in answers.chosen]

    def json_lines(self, answers: Answers) -> list[str]:
        pairs = zip(answers.rows, answers.chosen, strict=True)
        return [f'{{"text": {encode_basestring(text)}, "{self.columns[1]}": {_as_json(row)}}}' for text, row in pairs]

    def in_words(self, answers: Answers) -> str:
        lines = (f"{entity.label}  {entity.text}  {entity.score:.2f}" for entity in answers.chosen[0])
        return "\n".join(lines) or f"no {self.columns[1]}"

    def as_tagged(self, answers: Answers) -> tuple[list, list]:
        """Empty texts are left out."""
        rows = zip(answers.rows, self.tokens(answers.rows), answers.chosen, strict=True)
        cut = [_in_tokens(text, tokens, entities) for text, tokens, entities in rows if tokens]
        return [words for words, _ in cut], [_as_tags(entities, len(words), IOB2) for words, entities in cut]

    def teach(self, teaching: Teaching) -> Any:
        known = teaching.known
        types = SpannedTexts.of(known.X, known.y).type_names if known.X else None
        y = known.y + self.as_y(self.taught(teaching, teaching.rows, types))
        return self._graduate(teaching.fitted(teaching.rows, y))

    def taught(self, teaching: Teaching, rows: list, wanted: list | None) -> Answers:
        """The entities that the student's network learns. Patterns are not learned, but handed on."""
        teacher: Model = self
        if self.recognizer and self.recognizer.patterns:
            teacher = replace(self.of(copy(self.recognizer).set_params(patterns=None)), names=self.names)
        untaught = [] if wanted is None else teacher.untaught(wanted)
        answers = teaching.ask(teacher, rows)
        # The teacher would call these types nothing, so what the labelled data alone teaches stands for them.
        for number, others in enumerate(teaching.alone().answer(rows).chosen if untaught else ()):
            own = [entity for entity in others if entity.label in untaught]
            kept = [each for each in answers.chosen[number] if not any(_overlap(each, other) for other in own)]
            answers.chosen[number] = own + kept
        return answers

    def _graduate(self, student: Any) -> Any:
        """The fitted student with the teacher's patterns beside its own."""
        if not (self.recognizer and self.recognizer.patterns):
            return student
        student = student if isinstance(student, EntityRecognizer) else EntityRecognizer.around(student)
        patterns = {label: list(entries) for label, entries in (student.patterns or {}).items()}
        for label, entries in self.recognizer.patterns.items():
            if (name := self.names.get(label, label)) is not None:
                patterns[name] = list(dict.fromkeys([*patterns.get(name, ()), *entries]))
        return student.set_params(patterns=patterns or None)


class EntitiesInTokens(EntitiesInTexts):
    columns, added_columns = ("tokens", "tags"), ("tags",)

    @classmethod
    def marks(cls, data: Labelled) -> list[list]:
        return list(map(_in_characters, as_sentences(data.X), spans_of(_tags(data))))

    def as_y(self, answers: Answers) -> list:
        pairs = zip(answers.chosen, answers.rows, strict=True)
        return [tags_of(outermost(entities), len(tokens), self.notation) for entities, tokens in pairs]

    def marks_of(self, answers: Answers) -> list[list]:
        return list(map(_in_characters, as_sentences(answers.rows), answers.chosen))

    def judge(self, answers: Answers, data: Labelled) -> Judgement:
        tags = _tags(data)
        if not any(None in row for row in tags):
            return super().judge(answers, data)
        # `sknlp.metrics` settles what counts beside unknown tags.
        own = Tagged(tags).notation
        writer = self if own.spelling == self.notation.spelling else replace(self, notation=own)
        true, judged, types, bounds = PairedEntities.of(tags, writer.as_y(answers))
        rows = zip(answers.chosen, span_lists(judged, bounds, types), strict=True)
        predicted = [[entity for entity in entities if entity[:3] in spans] for entities, spans in rows]
        sentences = as_sentences(data.X)
        sides = (list(map(_in_characters, sentences, side)) for side in (span_lists(true, bounds, types), predicted))
        return self._judgement(answers, *sides)

    def tokens(self, rows: list) -> list[list[tuple[str, int, int]]]:
        pairs = zip(rows, as_sentences(rows), strict=True)
        return [list(zip(tokens, sentence.starts, sentence.ends, strict=True)) for tokens, sentence in pairs]

    def as_tagged(self, answers: Answers) -> tuple[list, list]:
        pairs = zip(answers.chosen, answers.rows, strict=True)
        return answers.rows, [_as_tags(entities, len(tokens), self.notation) for entities, tokens in pairs]

    def values(self, answers: Answers) -> list[tuple]:
        return [(tags,) for tags in self.as_tagged(answers)[1]]

    def cells(self, answers: Answers) -> list[tuple]:
        return [(" ".join(tags),) for tags in self.as_tagged(answers)[1]]

    def json_lines(self, answers: Answers) -> list[str]:
        return Model.json_lines(self, answers)

    def teach(self, teaching: Teaching) -> Any:
        """The teacher also fills in the tags that are None."""
        known, y = teaching.known, _tags(teaching.known)
        tagged, partial = Tagged(y), [row for row, tags in enumerate(y) if None in tags]
        notation = tagged.notation if tagged.type_names else self.notation
        rows = [known.X[row] for row in partial] + teaching.rows
        answers = self.taught(teaching, rows, tagged.type_names or None)
        taught, known_shares = replace(self, notation=notation).as_y(answers), np.ones(len(y))
        for row, tags, entities in zip(partial, taught, answers.chosen, strict=False):
            known_shares[row] -= list(y[row]).count(None) / len(tags)
            y[row] = _filled(y[row], tags, entities)
        return self._graduate(teaching.fitted(teaching.rows, y + taught[len(partial) :], known_shares=known_shares))


@dataclass(eq=False)
class EntityJudgement(Judgement):
    model: EntitiesInTexts
    given: list[list[Span]]
    predicted: list[list[Entity]]

    def figures(self) -> dict[str, float]:
        return {self.model.measure: self.tally.f1(), "macro_f1": self.tally.f1("macro")}

    def confusion(self) -> list[list]:
        return entity_confusion_matrix(self.given, self.predicted).table()

    def mistakes(self) -> list[Mistake]:
        rows = enumerate(zip(self.texts, self.given, self.predicted, strict=True))
        return [_mistake(row, text, *pair) for row, (text, given, found) in rows for pair in _differences(given, found)]

    def doubts(self, mistakes: list[Mistake]) -> list[float]:
        """For a missed entity, it is the chance that its likeliest token is outside any."""
        assert self.model.recognizer
        tagger, rows = self.model.recognizer.tagger_, sorted({each.row for each in mistakes if not each.predicted})
        cut = dict(zip(rows, self.model.tokens(take(self.answers.rows, rows)), strict=True))
        marginals = dict(zip(rows, _marginals(tagger, cut.values()) if rows else (), strict=True))
        columns = list(map(is_outside, tagger.classes_))

        def outside(mistake: Mistake) -> float:
            span = mistake.start, mistake.start + len(mistake.text)
            under = [number for number, token in enumerate(cut[mistake.row]) if _overlap(token[1:], span)]
            return float(marginals[mistake.row][under][:, columns].sum(axis=1).min(initial=1))

        return [outside(mistake) if mistake.confidence is None else mistake.confidence for mistake in mistakes]

    def legend(self) -> dict[str, str]:
        return type_colours(self.tally.labels)

    def illustrate(self, mistake: Mistake) -> list[tuple[str, str]]:
        """The mistake's surroundings, with the given entities and with the predicted ones."""
        text = self.texts[mistake.row]
        first, last = max(mistake.start - _CONTEXT, 0), mistake.start + len(mistake.text) + _CONTEXT
        before, after = "…" * (first > 0), "…" * (last < len(text))

        def excerpt(spans: Sequence[Sequence]) -> str:
            near, shift = (span for span in spans if _overlap(span, (first, last))), len(before) - first
            moved = [(max(start, first) + shift, min(end, last) + shift, *rest) for start, end, *rest in near]
            return entities_html(before + text[first:last] + after, moved, self.legend())

        return [("True", excerpt(self.given[mistake.row])), ("Predicted", excerpt(self.predicted[mistake.row]))]


def _overlap(first: Sequence, second: Sequence) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def _marginals(tagger: Any, rows: Iterable[list[tuple[str, int, int]]]) -> Any:
    """Each tag's probability at each of the `tokens` of each row."""
    return tagger.predict_proba([[token for token, _, _ in tokens] for tokens in rows])


def _differences(given: list[Span], predicted: list[Entity]) -> list[tuple[list[Span], Entity | None]]:
    """Each predicted entity that was not given, with the given ones in its place; then each given one, missed."""
    right = set(given) & {entity[:3] for entity in predicted}
    missed = sorted(set(given) - right)
    # How far the missed spans so far reach. It rises, so those that may overlap an entity are found by bisection.
    reach = list(accumulate((end for _, end, _ in missed), max))
    found: list[tuple[list[Span], Entity | None]] = []
    for entity in predicted:
        if entity[:3] not in right:
            nearby = missed[bisect_right(reach, entity.start) : bisect_left(missed, (entity.end,))]
            found.append(([span for span in nearby if span[1] > entity.start], entity))
    replaced = {span for spans, _ in found for span in spans}
    return found + [([span], None) for span in missed if span not in replaced]


def _mistake(row: int, text: str, given: list[Span], entity: Entity | None) -> Mistake:
    """Its change reads `Oslo: LOC → ORG`, or `York LOC → New York LOC` where the boundaries differ."""
    (start, end), sides = (entity or given[0])[:2], (given, [entity[:3]] if entity else [])
    before, after = ([label for _, _, label in side] for side in sides)
    if all(span[:2] == (start, end) for span in given):
        kind = "missed" if not after else "wrong label" if before else "spurious"
        change = f"{text[start:end]}: {', '.join(before) or 'no entity'} → {', '.join(after) or 'no entity'}"
    else:
        kind = "wrong boundary"
        change = " → ".join(", ".join(f"{text[a:b]} {label}" for a, b, label in side) for side in sides)
    return Mistake(row, kind, text[start:end], start, before, after, entity.score if entity else None, change)


def _tags(data: Labelled) -> list:
    tags = list(as_tag_lists(data.y))
    check_lengths(lengths(data.X), lengths(tags), "tokens", "tags in y")
    return tags


def _filled(given: Sequence[str | None], taught: list[str], entities: list[Entity]) -> list[str | None]:
    """The given tags with the teacher's for None, except around a tag that the teacher got wrong."""
    wrong = {place for place, tag in enumerate(given) if tag not in (None, taught[place])}
    doubted = {place + step for place in wrong for step in (-1, 1)}
    for entity in entities:
        if not wrong.isdisjoint(places := range(entity.start, entity.end)):
            doubted.update(places)
    return [tag or (None if place in doubted else taught[place]) for place, tag in enumerate(given)]


def _in_characters(sentence: Sentence, spans: Iterable[Any]) -> list:
    """Spans or entities of a sentence's tokens, as ranges of its text."""
    moved = ((sentence.starts[first], sentence.ends[end - 1], *rest) for first, end, *rest in spans)
    return [Entity(a, b, label, sentence.text[a:b], more[1]) if more else (a, b, label) for a, b, label, *more in moved]


def _in_tokens(text: str, tokens: list[tuple[str, int, int]], entities: list) -> tuple[list[str], list]:
    """A text's tokens, and its entities as ranges of them. A token is cut where a pattern's match ends inside it."""
    edges = sorted({edge for entity in entities for edge in entity[:2]})
    ranges = [
        piece
        for _, start, end in tokens
        for piece in pairwise([start, *edges[bisect_right(edges, start) : bisect_left(edges, end)], end])
    ]
    starts = [start for start, _ in ranges]
    placed = [
        entity._replace(start=bisect_left(starts, entity.start), end=bisect_left(starts, entity.end))
        for entity in entities
    ]
    return [text[start:end] for start, end in ranges], [entity for entity in placed if entity.start < entity.end]


def _as_tags(entities: Sequence[Entity], n_tokens: int, notation: Notation) -> list[str]:
    try:
        return tags_of(entities, n_tokens, notation)
    except ValueError as error:
        raise ValueError(
            f"{error} The row's entities are {[entity.text for entity in entities]!r:.200}. "
            "Use --format doccano or label-studio, or for raw text jsonl or csv."
        ) from None


_label_as_json = lru_cache(typed=True)(encode_json)


def _as_json(entities: Sequence[Entity]) -> str:
    """Several times faster than the `json` module."""
    items = [
        f'{{"start": {start}, "end": {end}, "label": {_label_as_json(label)}, '
        f'"text": {encode_basestring(text)}, "score": {score:.4f}}}'
        for start, end, label, text, score in entities
    ]
    return f"[{', '.join(items)}]"
