"""Given and predicted entities side by side, as ranges of characters, for texts and token lists alike."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from sknlp.base.inputs import holds_texts
from sknlp.entities.spans import Entity, Span, as_spans
from sknlp.entities.tags import as_tag_lists, check_lengths, spans_of
from sknlp.ner.recognizer import EntityRecognizer
from sknlp.numeric.ragged import lengths
from sknlp.text.strings import space_out

# A corpus cut by character may keep a few longer tokens, such as `……`.
_LONGER_TOKENS_AMONG_CHARACTERS = 0.05


class Sentence(NamedTuple):
    """Tokens as one text, in which token `i` is `text[starts[i]:ends[i]]`."""

    text: str
    starts: list[int]
    ends: list[int]

    def span(self, first: int, last: int, label: str) -> Span:
        """A range of tokens as a range of characters."""
        return self.starts[first], self.ends[last - 1], label

    def entity(self, entity: Entity) -> Entity:
        start, end, label = self.span(*entity[:3])
        return Entity(start, end, label, self.text[start:end], entity.score)


def as_sentences(token_lists: Sequence[Sequence[str]]) -> list[Sentence]:
    """Each token list as a person would write it. In a corpus cut by character, no space parts `2005`."""
    sizes = [len(token) for tokens in token_lists for token in tokens]
    by_character = sum(size > 1 for size in sizes) <= _LONGER_TOKENS_AMONG_CHARACTERS * len(sizes)
    sentences = []
    for tokens in token_lists:
        pieces = tokens if by_character else [*tokens[:1], *space_out(tokens)[1:]]
        ends = list(accumulate(map(len, pieces)))
        starts = [end - len(token) for end, token in zip(ends, tokens, strict=True)]
        sentences.append(Sentence("".join(pieces), starts, ends))
    return sentences


def shown_as_texts(X: list) -> list[str]:
    """Texts as they are, and token lists as texts."""
    return X if holds_texts(X) else [sentence.text for sentence in as_sentences(X)]


class Comparison(NamedTuple):
    """Texts with their given and predicted entities, all as ranges of characters."""

    texts: list[str]
    given: list[list[Span]]
    predicted: list[list[Entity]]


def given_entities(X: list, y: list) -> tuple[list[str], list[list[Span]]]:
    """Texts with spans as they are, and token lists with tags as texts with spans."""
    if holds_texts(X):
        return X, [as_spans(row, number) for number, row in enumerate(y)]
    sentences = as_sentences(X)
    pairs = zip(sentences, _token_spans(X, y), strict=True)
    return [sentence.text for sentence in sentences], [
        [sentence.span(*span) for span in row] for sentence, row in pairs
    ]


def _token_spans(X: list, y: list) -> list[list[Span]]:
    y = as_tag_lists(y)
    check_lengths(lengths(X), lengths(y), "tokens", "tags in y")
    return spans_of(y)


def compare(recognizer: EntityRecognizer, X: list, y: list) -> Comparison:
    """Predict on texts with spans, or on token lists with tags."""
    if holds_texts(X):
        return Comparison(*given_entities(X, y), list(recognizer.predict(X)))
    result = Comparison([], [], [])
    for sentence, tags, spans, entities in zip(
        as_sentences(X), y, _token_spans(X, y), recognizer.predict_tokens(X), strict=True
    ):
        if None in tags:
            spans, entities = _leave_unknown_unjudged(tags, spans, entities)
        result.texts.append(sentence.text)
        result.given.append([sentence.span(*span) for span in spans])
        result.predicted.append([sentence.entity(entity) for entity in entities])
    return result


def _leave_unknown_unjudged(
    tags: Sequence[str | None], spans: list[Span], entities: list[Entity]
) -> tuple[list[Span], list[Entity]]:
    """An entity wholly on unknown tags is left out. One that agrees with every tag known under it is right."""
    judged = []
    for entity in entities:
        known = {position for position in range(entity.start, entity.end) if tags[position] is not None}
        parts = [
            span for span in spans if entity.start <= span[0] and span[1] <= entity.end and span[2] == entity.label
        ]
        covered = {position for start, end, _ in parts for position in range(start, end)}
        are_apart = all(left[1] < right[0] for left, right in pairwise(parts))
        if known and known <= covered and are_apart:
            spans = sorted([*(span for span in spans if span not in parts), entity[:3]])
        if known:
            judged.append(entity)
    return spans, judged


class Difference(NamedTuple):
    """A predicted entity that was not given, with the given ones in its place; or one given entity, missed."""

    given: list[Span]
    predicted: Entity | None

    @property
    def range(self) -> tuple[int, int]:
        return (self.predicted or self.given[0])[:2]

    def describe(self, text: str) -> str:
        """Such as `Oslo: LOC → ORG`, or `York LOC → New York LOC` where the boundaries differ."""
        sides = self.given, [self.predicted[:3]] if self.predicted else []
        if all(span[:2] == self.range for span in self.given):
            before, after = (", ".join(label for _, _, label in side) or "no entity" for side in sides)
            return f"{text[slice(*self.range)]}: {before} → {after}"
        return " → ".join(", ".join(f"{text[start:end]} {label}" for start, end, label in side) for side in sides)


def differences(given: list[Span], predicted: list[Entity]) -> list[Difference]:
    """Where one text's predicted entities depart from the given ones."""
    right = set(given) & {entity[:3] for entity in predicted}
    missed = sorted(set(given) - right)
    # How far the missed spans so far reach. It rises, so those that may overlap an entity are found by bisection.
    reach = list(accumulate((end for _, end, _ in missed), max))
    found = []
    for entity in predicted:
        if entity[:3] not in right:
            nearby = missed[bisect_right(reach, entity.start) : bisect_left(missed, (entity.end,))]
            found.append(Difference([span for span in nearby if span[1] > entity.start], entity))
    replaced = {span for difference in found for span in difference.given}
    return found + [Difference([span], None) for span in missed if span not in replaced]
