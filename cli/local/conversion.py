"""Converts SmolLM3's safetensors to GGUF. Ollama can run that architecture but cannot import it."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gguf import GGUFWriter
    from numpy.typing import NDArray


def needs_conversion(source: Path) -> bool:
    config = source / "config.json"
    return config.is_file() and json.loads(config.read_bytes()).get("model_type") == "smollm3"


def convert(folder: Path, target: Path) -> None:
    """Writes 16-bit weights, which Ollama then quantises. One tensor is in memory at a time."""
    import gguf
    import numpy as np
    from gguf.utility import SafetensorsLocal

    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "smollm3")
    _describe(writer, config)
    _add_vocabulary(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    tensors = []
    for file in sorted(folder.glob("*.safetensors")):
        with SafetensorsLocal(file) as found:
            tensors += list(found.items())
    for name, tensor in tensors:
        kind = np.dtype(np.float16 if len(tensor.shape) > 1 else np.float32)
        size = int(np.prod(tensor.shape)) * kind.itemsize
        writer.add_tensor_info(names.get_name(name, try_suffixes=(".weight",)) or name, tensor.shape, kind, size)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in tensors:
        values = gguf.dequantize(tensor.mmap_bytes(), gguf.GGMLQuantizationType[tensor.dtype]).reshape(tensor.shape)
        if count := heads.get(name.split(".")[-2]):
            values = _interleaved(values, count)
        writer.write_tensor_data(values.astype(np.float16 if values.ndim > 1 else np.float32))
    writer.close()


def _interleaved(values: "NDArray[Any]", heads: int) -> "NDArray[Any]":
    """Safetensors keep the two halves of a head's rotary pairs apart, and GGUF keeps each pair together."""
    return values.reshape(heads, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)


def _describe(writer: "GGUFWriter", config: dict[str, Any]) -> None:
    from gguf import LlamaFileType

    writer.add_file_type(LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_vocabulary(writer: "GGUFWriter", folder: Path, config: dict[str, Any]) -> None:
    from gguf import TokenType

    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = {number: (text, TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = (added["content"], TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED)
    texts, types = zip(*(tokens[number] for number in sorted(tokens)), strict=True)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list(texts)
    writer.add_token_types(types)
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
