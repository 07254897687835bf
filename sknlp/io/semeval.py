"""SemEval's XML for opinions: 2014's aspectTerm and aspectCategory, and the Opinion of 2015 and 2016."""

import re
from xml.etree.ElementTree import Element, ParseError

from sknlp.io.aspects import settle_kind
from sknlp.io.description import Options, Wanted
from sknlp.io.records import Record

XML_START = re.compile(r"\s*<(\?xml|!DOCTYPE|!--|sentences|Reviews)")


def read_sentences(xml: str, name: str, wanted: Wanted, options: Options) -> list[Record]:
    """Give each sentence as a record, with its opinions of one kind if they are wanted."""
    from defusedxml import DefusedXmlException, ElementTree

    try:
        sentences = list(ElementTree.fromstring(xml.lstrip()).iter("sentence"))
    except ParseError as error:
        raise ValueError(f"{name} is not valid XML ({error}).") from None
    except DefusedXmlException:
        raise ValueError(f"{name} declares XML entities, which are not expanded. Write them out.") from None
    records: list[Record] = [{"text": sentence.findtext("text")} for sentence in sentences]
    if not wanted.opinions:
        return records
    kinds: dict[str, list] = {"terms": list(map(_terms, sentences)), "categories": list(map(_categories, sentences))}
    held = [kind for kind, rows in kinds.items() if any(rows)]
    if not held:
        raise ValueError(f"{name}: no <sentence> has an <aspectTerm>, <aspectCategory> or <Opinion>.")
    rows = kinds[settle_kind(name, held, options.kind)]
    for number, row in enumerate(rows, 1):
        if isinstance(row, dict) and not all(map(all, row.values())):
            raise ValueError(f"{name}, sentence {number}: a category has no polarity.")
    return [record | {"opinions": row} for record, row in zip(records, rows, strict=True)]


def _terms(sentence: Element) -> list[Record]:
    # The target NULL means that no word names the aspect.
    return [
        {"start": each.get("from"), "end": each.get("to"), "label": each.get("polarity"), "text": term}
        for each in sentence.iter()
        if (term := each.get("term", each.get("target", "NULL"))) != "NULL"
    ]


def _categories(sentence: Element) -> dict[str, list]:
    polarities: dict[str, list] = {}
    for each in sentence.iterfind(".//*[@category]"):
        polarities.setdefault(each.attrib["category"], []).append(each.get("polarity"))
    return polarities
