"""What the two text transformers share: their input, and how they hold pretrained vectors."""

from typing import Any, Self

from sklearn.base import TransformerMixin, clone
from sklearn.utils import Tags

from sknlp.base.state import Estimator
from sknlp.vectors import WordVectors, is_keyed_vectors, source_stamp


class TextTransformer(TransformerMixin, Estimator):
    vectors: Any
    column: str | list[str] | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def __sklearn_clone__(self) -> Self:
        # scikit-learn would deep-copy gensim's vectors for every fit of a search.
        bare = object.__new__(type(self))
        bare.__dict__.update(self.__dict__, vectors=None)
        cloned = super(TextTransformer, bare).__sklearn_clone__()
        cloned.vectors = self.vectors if is_keyed_vectors(self.vectors) else clone(self.vectors, safe=False)
        return cloned

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if is_keyed_vectors(self.vectors):
            own = WordVectors(self.vectors.index_to_key, self.vectors.vectors)
            state["vectors"] = state["vectors_"] if state.get("vectors_") == own else own
        elif not state["_fitted"] and (stamp := source_stamp(self.vectors)):
            # `Pipeline(memory=)` hashes this state, and must notice when the files change.
            state["_vectors_stamp"] = str(stamp)
        return state
