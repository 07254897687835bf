import re
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from sknlp.base.markup import entities_html, type_colours

TEXT = "a<b & c>d efg"


def covered(node, labels=()):
    """Each character that a browser shows outside the badges, with the marks around it."""
    labels = (*labels, node.get("title")) if node.tag == "mark" else labels
    found = [] if node.tag == "sub" else [(character, labels) for character in node.text or ""]
    for child in node:
        found += covered(child, labels) + [(character, labels) for character in child.tail or ""]
    return found


@given(st.lists(st.sets(st.integers(0, len(TEXT)), min_size=2, max_size=2).map(sorted), max_size=6))
def test_each_character_lies_in_the_marks_of_all_its_entities(ranges):
    spans = [(start, end, f"<{number}>") for number, (start, end) in enumerate(ranges)]
    page = ElementTree.fromstring(entities_html(TEXT, spans))
    assert [(character, sorted(labels)) for character, labels in covered(page)] == [
        (character, [label for start, end, label in spans if start <= position < end])
        for position, character in enumerate(TEXT)
    ]
    assert sorted(badge.text for badge in page.iter("sub") if badge.text != "…") == [span[2] for span in spans]


def test_a_nested_entity_is_drawn_inside_the_whole_outer_one():
    html = entities_html("Bank of Oslo", [(8, 12, "LOC"), (0, 12, "ORG")])
    assert re.sub(r' \w+="[^"]*"', "", html) == (
        "<div><mark>Bank of <mark>Oslo<sub>LOC</sub></mark><sub>ORG</sub></mark></div>"
    )


def test_ten_types_have_ten_colours():
    types = ["CONT", "EDU", "LOC", "NAME", "ORG", "PRO", "RACE", "TITLE", "PER", "MISC"]
    assert len(set(type_colours(types).values())) == 10
    assert len(type_colours(map(str, range(25)))) == 25
