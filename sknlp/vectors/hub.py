"""Loading Hugging Face models."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import Any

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
    return Path(require("huggingface_hub").hf_hub_download(name, "config.json", revision=revision)).parent.name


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
