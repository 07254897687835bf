"""One vector for each word."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np

from sknlp.base.kernel import kernel, work_on
from sknlp.base.migration import migrated, stamped
from sknlp.base.stamps import MappedFile
from sknlp.base.state import Array, check_shapes, public
from sknlp.base.threads import for_parts
from sknlp.encoder import hub
from sknlp.numeric.hashing import EMPTY_STRING, build_index, slot_of
from sknlp.numeric.ragged import bounds_of, lengths, sum_rows
from sknlp.text.documents import Documents
from sknlp.text.folding import character_table, decode, encode, is_punctuation
from sknlp.text.strings import AS_WRITTEN, DIGITS_FOLDED, FOLDED, Strings, extend
from sknlp.vectors import formats, pieces

# Some vocabularies write every digit as `DG`.
_NUMBER_TEMPLATE = re.compile(r"(?:DG|[^\w\s])*DG(?:DG|[^\w\s])*")
_PRINCIPAL_COMPONENTS = 256
_WORDS_PER_PART = 1024
_PIECE_FLAGS = ("splits_symbols", "keeps_whole")


@public
class WordVectors:
    """An immutable table of word vectors, for `vectors=`.

    Cloning an estimator shares the table, and saving a fitted one includes it. A word is looked up as
    written, then with script, width and case folded.

    Parameters
    ----------
    words : iterable of str
        Of a repeated word, the first row counts.
    vectors : array of shape (n_words, vector_size)
        It is copied.

    Examples
    --------
    >>> vectors = WordVectors(["好吃", "Paris"], [[1, 0], [0, 1]])
    >>> vectors["PARIS"]
    array([0., 1.], dtype=float32)
    """

    is_contextual: ClassVar[Literal[False]] = False
    _mapped_file: MappedFile | None = None

    def __init__(self, words: Iterable[str], vectors: Any) -> None:
        self._take(words, np.array(vectors, np.float32, order="C"))

    @classmethod
    def _owning(cls, words: Iterable[str], matrix: np.ndarray, **piece_rules: np.ndarray) -> Self:
        """Vectors that do not copy `matrix`, because nothing else holds it."""
        vectors = cls.__new__(cls)
        vectors._take(words, np.ascontiguousarray(matrix, np.float32), **piece_rules)
        if isinstance(matrix, np.memmap) and matrix.filename and np.may_share_memory(matrix, vectors._state["matrix"]):
            vectors._mapped_file = MappedFile(Path(matrix.filename), matrix)
        return vectors

    def _take(self, words: Iterable[str], matrix: np.ndarray, **piece_rules: np.ndarray) -> None:
        words = list(map(str, words))
        if matrix.ndim != 2 or len(matrix) != len(words) or not matrix.shape[1]:
            raise ValueError(f"{len(words)} words need a matrix with a row each, got shape {matrix.shape}.")
        with np.errstate(over="ignore", invalid="ignore"):
            unusable = np.flatnonzero(~np.isfinite(matrix.sum(axis=1)))
        if len(unusable):
            raise ValueError(f"The vector of {words[unusable[0]]!r} (row {unusable[0]}) holds NaN or infinity.")
        text = np.frombuffer("".join(words).encode("utf-8", "surrogatepass"), np.uint8)
        self._keep({"text": text, "sizes": lengths(words).astype(np.int32), "matrix": matrix, **piece_rules})

    def _keep(self, state: dict[str, np.ndarray]) -> None:
        matrix = np.asarray(state["matrix"]).view()
        matrix.flags.writeable = False
        self._state = state | {"matrix": matrix}

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        vocabulary: str | os.PathLike[str] | None = None,
        limit: int | None = None,
        mmap: bool = False,
        encoding: str = "utf-8",
    ) -> Self:
        """Read word2vec (text or binary), GloVe, fastText (`.vec`, `.bin`) or gensim files, also compressed.

        gensim's `.kv` and `.model` files are pickles, and opening one runs code.

        Parameters
        ----------
        path : path
        vocabulary : path, default=None
            A file of words, one a line, when `path` is a bare matrix (text or `.npy`).
        limit : int, default=None
            Keep only this many words from the start of the file.
        mmap : bool, default=False
            Map the matrix into memory, where it is stored as `.npy`, as gensim stores large ones.
        encoding : str, default="utf-8"
            The encoding of the words in `path`.
        """
        if limit is not None and limit < 1:
            raise ValueError(f"limit must be a positive integer or None, got {limit!r}.")
        if not Path(path).is_file():
            raise FileNotFoundError(
                f"There is no vector file {path}. For a hub model, use WordVectors.from_pretrained(name)."
            )
        if vocabulary is not None:
            return cls._owning(*formats.read_bare_matrix(Path(path), Path(vocabulary), limit, mmap))
        return cls._owning(*formats.read_vectors(Path(path), limit, mmap, encoding))

    @classmethod
    def from_pretrained(cls, name: str | os.PathLike[str], *, revision: str | None = None) -> Self:
        """Vectors for any word from the embedding table of a Hugging Face model, by name or folder.

        The table's rows are normalised, centred and cut to 256 principal components; a word is the sum of
        its `n` pieces over the root of `n`. Using the result needs no hub package.
        """
        model, tokenizer, _ = hub.load_encoder(os.fspath(name), revision, layers=1)
        table = model.get_input_embeddings().get_parameter("weight").detach().numpy().astype(np.float64)
        table /= np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-12)
        table -= table.mean(axis=0)
        table = table @ np.linalg.eigh(table.T @ table)[1][:, ::-1][:, :_PRINCIPAL_COMPONENTS]
        table /= max(np.sqrt(np.mean(np.sum(table**2, axis=1))), 1e-12)

        rows, replacements, is_wordpiece = pieces.read_vocabulary(tokenizer, len(table))
        return cls._owning(
            rows,
            table[list(rows.values())],
            replacements=replacements,
            splits_symbols=np.array([is_wordpiece]),
            # To WordPiece, `##ing` is never the word `ing`.
            keeps_whole=np.array([not is_wordpiece]),
        )

    @property
    def vector_size(self) -> int:
        return self._state["matrix"].shape[1]

    def __len__(self) -> int:
        return len(self._state["matrix"])

    def __contains__(self, word: str) -> bool:
        return bool(self._look_up(Strings.of([word]))[1][0])

    def __getitem__(self, word: str) -> np.ndarray:
        vectors, known = self._look_up(Strings.of([word]))
        if not known[0]:
            raise KeyError(word)
        return vectors[0]

    def __repr__(self) -> str:
        return f"WordVectors({len(self)} x {self.vector_size})"

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, WordVectors) and self._digest == other._digest)

    def __hash__(self) -> int:
        return hash(self._digest)

    def __sklearn_clone__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        if self._mapped_file:
            self._mapped_file.check()
        return stamped(self._state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = migrated(type(self), state)
        try:
            _check_state(state)
        except (ValueError, LookupError, AttributeError) as error:
            raise ValueError(f"The saved WordVectors are damaged: {error}") from error
        self._keep(state)

    @cached_property
    def _digest(self) -> bytes:
        return b"".join(hashlib.sha256(np.ravel(self._state[name]).data).digest() for name in sorted(self._state))

    @cached_property
    def _index(self) -> np.ndarray:
        with work_on(self._state["text"]):
            return self._new_index()

    def _new_index(self) -> np.ndarray:
        text, bounds = _text_of(self._state), bounds_of(self._state["sizes"])
        words, rows = Strings(encode(text), bounds[:-1], bounds[1:]), np.arange(1, len(bounds))
        if "replacements" in self._state:
            return build_index(words.keys(AS_WRITTEN), rows)
        suspects = np.unique(bounds.searchsorted([found.start() for found in re.finditer("DG", text)], "right"))
        templates = {
            word.replace("DG", "0"): rows[row]
            for row in suspects - 1
            if _NUMBER_TEMPLATE.fullmatch(word := decode(words.codes[bounds[row] : bounds[row + 1]]))
        }
        keys = words.keys(AS_WRITTEN), Strings.of(list(templates)).keys(FOLDED), words.keys(FOLDED)
        values = rows, np.array(list(templates.values()), np.int64), rows
        return build_index(np.concatenate(keys), np.concatenate(values))

    @cached_property
    def _piece_rules(self) -> tuple[np.ndarray, np.ndarray, bool, bool]:
        splits_symbols, keeps_whole = (bool(self._state[name][0]) for name in _PIECE_FLAGS)
        return *pieces.spelling_tables(self._state["replacements"]), splits_symbols, keeps_whole

    def embed_words(self, words: Strings) -> np.ndarray:
        """A float32 row for each word. One without a vector is tried with zeros for its digits, or else gets zeros."""
        if len(words.starts) <= _WORDS_PER_PART:
            return self._look_up(words, DIGITS_FOLDED)[0]
        rows = np.empty((len(words.starts), self.vector_size), np.float32)

        def fill(first: int) -> None:
            part = slice(first, first + _WORDS_PER_PART)
            rows[part] = self.embed_words(Strings(words.codes, words.starts[part], words.ends[part]))

        for_parts(fill, range(0, len(rows), _WORDS_PER_PART))
        return rows

    def sentence_means(self, documents: Documents, needs_a_word: bool = False) -> np.ndarray:
        """For each sentence, the float32 mean of the tokens that have a vector, or zeros if none has.

        With `needs_a_word`, also zeros if only punctuation has one.
        """
        words, token_words = documents.distinct
        table, is_known = self._look_up(words)
        return mean_of_known(table, is_known, token_words, documents.sentence_bounds, words if needs_a_word else None)

    def _look_up(self, words: Strings, last_form: int = FOLDED) -> tuple[np.ndarray, np.ndarray]:
        """A row for each word, zero where it has no vector, and which words have one."""
        if self._mapped_file:
            self._mapped_file.check()
        if "replacements" in self._state:
            rows, bounds = pieces.cut(words, self._index, *self._piece_rules, character_table())
        else:
            rows, bounds = _find(*words, self._index, last_form, character_table())
        return sum_rows(self._state["matrix"], rows, bounds, 0.5), bounds[1:] > bounds[:-1]


def mean_of_known(
    table: np.ndarray, is_known: np.ndarray, rows: np.ndarray, bounds: np.ndarray, words: Strings | None
) -> np.ndarray:
    """For each run of `rows`, the mean of those rows of `table` that are known.

    Given the table's `words`, a run gets zeros if those are all punctuation.
    """
    counted = np.flatnonzero(is_known[rows])
    rows, bounds = rows[counted], counted.searchsorted(bounds)
    means = sum_rows(table, rows, bounds, 1.0)
    if words is not None:
        words_before = np.append(0, np.cumsum(~is_punctuation(words.codes[words.starts])[rows]))
        means[np.diff(words_before[bounds]) == 0] = 0
    return means


def _text_of(state: dict[str, np.ndarray]) -> str:
    """All the words, with nothing between them."""
    return str(state["text"].data, "utf-8", "surrogatepass")


def _check_state(state: dict[str, np.ndarray]) -> None:
    shapes = {"matrix": Array((len(state["sizes"]), None), np.float32), "sizes": Array((None,), np.int32, lowest=0)}
    if state.keys() & {"replacements", *_PIECE_FLAGS}:
        shapes["replacements"] = Array((None, 2), np.uint32, highest=pieces.N_RESPELLED - 1)
        shapes |= dict.fromkeys(_PIECE_FLAGS, Array((1,), np.bool_))
    check_shapes(state, shapes)
    if state["sizes"].sum() != len(_text_of(state)) or not state["matrix"].shape[1]:
        raise ValueError("the lengths of the words do not add up to their text, or their vectors are empty.")


@kernel
def _find(
    codes: np.ndarray, starts: np.ndarray, ends: np.ndarray, index: np.ndarray, last_form: int, table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The row of each word's first form that has one, flat, and each word's bounds among them."""
    rows, bounds = np.empty(len(starts), np.int64), np.zeros(len(starts) + 1, np.int64)
    for word in range(len(starts)):
        bounds[word + 1] = bounds[word]
        for form in range(last_form + 1):
            key = extend(np.int64(EMPTY_STRING), codes, starts[word], ends[word], table, form)
            row = index[slot_of(index, key), 1]
            if row != 0:
                rows[bounds[word]] = row - 1
                bounds[word + 1] += 1
                break
    return rows[: bounds[-1]], bounds
