"""Loading Hugging Face models, and asking their tokenizers for pieces."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

from sknlp.text.folding import fold

_loading = RLock()


def require(package: str) -> ModuleType:
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(
            f"Hub models need the {package} package. Run: pip install transformers "
            '(or, in a clone of sknlp, pip install ".[hub]").'
        ) from error


@contextmanager
def _quietly(name: str) -> Iterator[Any]:
    """transformers, without its progress bars and its report of the layers that we leave out."""
    transformers = require("transformers")
    import torch

    log = transformers.logging
    with _loading, torch.random.fork_rng(devices=[]):
        verbosity, had_bars = log.get_verbosity(), log.is_progress_bar_enabled()
        log.set_verbosity_error()
        log.disable_progress_bar()
        try:
            yield transformers
        except OSError as error:
            raise OSError(f"Cannot load the model {name!r} from a folder or the hub: {error}") from error
        finally:
            log.set_verbosity(verbosity)
            if had_bars:
                log.enable_progress_bar()


def load_config(name: str, revision: str | None) -> Any:
    with _quietly(name) as transformers:
        return transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)


def commit_of(name: str, revision: str | None) -> str | None:
    """The commit that a hub model's `revision` stands for; None for a folder."""
    if Path(name).is_dir():
        return None
    return Path(
        require("huggingface_hub").hf_hub_download(name, "config.json", revision=revision)
    ).parent.name


def load_model(name: str, revision: str | None, layers: int) -> tuple[Any, Any, int]:
    """The encoder with its first `layers` layers, its bare tokenizer, and that one's length limit."""
    config = load_config(name, revision)
    config.num_hidden_layers = layers
    options = {"revision": revision, "trust_remote_code": False}
    with _quietly(name) as transformers:
        model = transformers.AutoModel.from_pretrained(name, config=config, **options).float().eval()
        wrapper = transformers.AutoTokenizer.from_pretrained(name, **options)
    tokenizer = wrapper.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return model.get_encoder() if config.is_encoder_decoder else model, tokenizer, wrapper.model_max_length


class Speller:
    """Finds the spelling of each word that a tokenizer knows best."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # Special tokens include the unknown piece, and none of them stands for text.
        self._special = {id_ for id_, token in tokenizer.get_added_tokens_decoder().items() if token.special}
        self._is_cased = len(set(map(tuple, self._pieces(["THE", "the"])))) > 1

    def _pieces(self, words: list[str]) -> list[list[int]]:
        # Byte-level models mark the start of a word with its space.
        encode = self.tokenizer.encode
        return [encode(" " + word, add_special_tokens=False).ids for word in words]

    def spell(self, words: list[str]) -> tuple[list[str], list[list[int]]]:
        """Each word's spelling and its pieces, without unknown ones.

        A word stays as written, unless that is unknown and its folded form is not, or it is in capitals
        and its title case takes fewer pieces.
        """
        words = [word if word.isascii() else word.encode(errors="replace").decode() for word in words]
        pieces = self._pieces(words)
        for i, word in enumerate(words):
            if not self._special.isdisjoint(pieces[i]):
                (other,) = self._pieces([fold(word)])
                if self._special.isdisjoint(other):
                    words[i], pieces[i] = fold(word), other
                else:
                    pieces[i] = [piece for piece in pieces[i] if piece not in self._special]
            elif self._is_cased and len(pieces[i]) > 1 and word.isupper():
                (other,) = self._pieces([word.title()])
                if len(other) < len(pieces[i]) and self._special.isdisjoint(other):
                    words[i], pieces[i] = word.title(), other
        return words, pieces
