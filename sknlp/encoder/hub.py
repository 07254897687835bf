"""Loading Hugging Face models."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import RLock
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from sknlp.base.stamps import Stamp, stamp_of

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from transformers import PretrainedConfig, PreTrainedModel

# The files of a folder that decide what its model computes.
_MODEL_FILES = (
    *("config.json", "model*.safetensors*", "pytorch_model*.bin*", "modules.json", "*Pooling/config.json"),
    *("tokenizer*.json", "*_tokens*.json", "vocab.*", "merges.txt", "*piece*.model", "spm.model", "tokenizer.model"),
)
_loading = RLock()


class HubModel(NamedTuple):
    model: "PreTrainedModel"
    tokenizer: "Tokenizer"
    length_limit: int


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
        except (OSError, require("safetensors").SafetensorError) as error:
            raise OSError(f"Cannot load the model {name!r} from a folder or the hub: {error}") from error
        finally:
            log.set_verbosity(verbosity)
            if had_bars:
                log.enable_progress_bar()


def locate(name: str | os.PathLike[str]) -> str:
    """A hub name as it is; a folder by a path that does not depend on the working directory."""
    return os.fspath(Path(name).resolve() if Path(name).is_dir() else name)


def folder_stamp(name: str) -> Stamp:
    """A value that changes when a folder's model files are written to. It is empty for a name on the hub."""
    return stamp_of(sorted(file for pattern in _MODEL_FILES for file in Path(name).glob(pattern)))


def commit_of(name: str, revision: str | None) -> str | None:
    """The commit that a hub model's `revision` stands for; None for a folder."""
    if Path(name).is_dir():
        return None
    return Path(require("huggingface_hub").hf_hub_download(name, "config.json", revision=revision)).parent.name


def load_config(name: str, revision: str | None) -> "PretrainedConfig":
    with _quietly(name) as transformers:
        return transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)


def _read_json(name: str, revision: str | None, file_name: str) -> Any:
    """The contents of one of a model's files, or None if it has no such file."""
    if Path(name).is_dir():
        path = Path(name, file_name)
        return json.loads(path.read_bytes()) if path.is_file() else None
    hub = require("huggingface_hub")
    try:
        return json.loads(Path(hub.hf_hub_download(name, file_name, revision=revision)).read_bytes())
    except hub.errors.EntryNotFoundError:
        return None


class SentenceSettings(NamedTuple):
    """How a sentence-transformers model embeds a text. Other models state none of this."""

    pooling: str | None = None  # of its last layer, such as "mean" or "cls"
    pools_prompt: bool = True
    prompt: str = ""
    length_limit: int | None = None


def sentence_settings(name: str, revision: str | None) -> SentenceSettings:
    for module in _read_json(name, revision, "modules.json") or []:
        if module["type"].endswith(".Pooling"):
            files = f"{module['path']}/config.json", "config_sentence_transformers.json", "sentence_bert_config.json"
            pooling, general, encoder = (_read_json(name, revision, file) or {} for file in files)
            # Either one name, or flags like `pooling_mode_cls_token`.
            flags = [key.split("_")[2] for key, value in pooling.items() if key.startswith("pooling_mode_") and value]
            mode = pooling.get("pooling_mode") or flags or "mean"
            return SentenceSettings(
                mode if isinstance(mode, str) else mode[0],
                pooling.get("include_prompt", True),
                (general.get("prompts") or {}).get(general.get("default_prompt_name")) or "",
                encoder.get("max_seq_length"),
            )
    return SentenceSettings()


def load_encoder(name: str, revision: str | None, layers: int | None) -> HubModel:
    """A model without its head or its decoder, and with only its first `layers` layers if that is given."""
    config = load_config(name, revision)
    if layers is not None:
        depth, config.num_hidden_layers = config.num_hidden_layers, layers
        for setting in ("attention_window", "layer_types"):
            if isinstance(for_each_layer := getattr(config, setting, None), list) and len(for_each_layer) == depth:
                setattr(config, setting, for_each_layer[:layers])
    is_listed = type(config) in require("transformers").MODEL_FOR_TEXT_ENCODING_MAPPING
    # Many checkpoints lack the pooler, and no vector passes through it.
    loaded = load_model(
        name, revision, config, "AutoModelForTextEncoding" if is_listed else "AutoModel", ("pooler.", "decoder.")
    )
    return loaded._replace(model=loaded.model.get_encoder()) if loaded.model.config.is_encoder_decoder else loaded


def load_model(
    name: str, revision: str | None, config: "PretrainedConfig", auto_class: str, unused: tuple[str, ...] = ()
) -> HubModel:
    """A model in float32, all of whose weights come from the checkpoint, unless their names start as `unused`."""
    options = {"revision": revision, "trust_remote_code": False}
    with _quietly(name) as transformers:
        model, report = getattr(transformers, auto_class).from_pretrained(
            name, config=config, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
        wrapper = transformers.AutoTokenizer.from_pretrained(name, **options)
    misshapen = [key if isinstance(key, str) else key[0] for key in report["mismatched_keys"]]
    if missing := sorted(key for key in (*report["missing_keys"], *misshapen) if not key.startswith(unused)):
        others = sorted(report["unexpected_keys"])
        raise ValueError(
            f"The checkpoint of {name!r} lacks {len(missing)} of the weights that its config.json describes, such as "
            f"{missing[0]!r}, so they would be random. "
            + (f"It holds others, such as {others[0]!r}. " if others else "")
            + "Save the transformers model itself with save_pretrained."
        )
    tokenizer = getattr(wrapper, "backend_tokenizer", None)
    if tokenizer is None or tokenizer.get_vocab_size() <= len(wrapper.all_special_ids) + 1:
        raise ValueError(f"{name!r} has no tokenizer that sknlp can use: save a fast one (tokenizer.json) with it.")
    if Path(name).is_dir():
        # The weights are mapped from their file, and would change if that were overwritten.
        for parameter in model.parameters():
            parameter.data = parameter.data.clone()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return HubModel(model.float().eval(), tokenizer, wrapper.model_max_length)
