"""Converts a Llama-shaped checkpoint with SmolLM's tokenizer to GGUF. Equal inputs give equal bytes."""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

from hack.cache import BuildError

Tensor = NDArray[np.float32]
Q8_0 = gguf.GGMLQuantizationType.Q8_0


def convert(checkpoint: Path, output: Path) -> None:
    config = _read(checkpoint / "config.json")
    writer = gguf.GGUFWriter(output, "llama")
    _describe_model(writer, config)
    _describe_tokenizer(writer, checkpoint, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in read_safetensors(checkpoint / "model.safetensors"):
        if (target := names.get_name(name, try_suffixes=(".weight",))) is None:
            raise BuildError(f"{checkpoint} has a tensor that Llama does not: {name}")
        if heads := rotary.get(name.split(".")[-2]):
            tensor = interleave_halves(tensor, heads)
        if tensor.ndim == 2:
            writer.add_tensor(target, gguf.quantize(tensor, Q8_0), raw_dtype=Q8_0)
        else:
            writer.add_tensor(target, tensor)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def read_safetensors(path: Path) -> Iterator[tuple[str, Tensor]]:
    """Yields its tensors in name order, widened from bfloat16, which NumPy lacks."""
    with path.open("rb") as file:
        (length,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(length))
        header.pop("__metadata__", None)
        for name, entry in sorted(header.items()):
            if entry["dtype"] != "BF16":
                raise BuildError(f"{path}: {name} is {entry['dtype']}, and only BF16 is supported")
            start, end = entry["data_offsets"]
            file.seek(8 + length + start)
            upper_halves = np.frombuffer(file.read(end - start), dtype="<u2").astype(np.uint32)
            yield name, (upper_halves << 16).view(np.float32).reshape(entry["shape"])


def interleave_halves(weight: Tensor, heads: int) -> Tensor:
    """Transformers rotates row i of a head with row i + half; llama.cpp rotates neighbours."""
    order = np.arange(len(weight)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()
    return weight[order]


def _describe_model(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _describe_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _read(checkpoint / "tokenizer.json")
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    control = {added["id"] for added in tokenizer["added_tokens"] if added["special"]}
    ids = range(config["vocab_size"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([by_id[number] for number in ids])
    writer.add_token_types([gguf.TokenType.CONTROL if n in control else gguf.TokenType.NORMAL for n in ids])
    merges = tokenizer["model"]["merges"]
    writer.add_token_merges([" ".join(pair) if isinstance(pair, list) else pair for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)  # the chat template writes it
    writer.add_chat_template(_read(checkpoint / "tokenizer_config.json")["chat_template"])


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())
