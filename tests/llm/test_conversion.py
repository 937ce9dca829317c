import json
import struct

import gguf
import numpy as np

from cli.local.conversion import convert, needs_conversion

ROWS = np.arange(8 * 4, dtype=np.float32).reshape(8, 4)
TENSORS = {
    "model.layers.0.self_attn.q_proj.weight": ROWS,
    "model.layers.0.self_attn.k_proj.weight": ROWS,
    "model.layers.0.self_attn.v_proj.weight": -ROWS,
    "model.norm.weight": np.array([0.5, 1, 2, 4], dtype=np.float32),
}
CONFIG = {
    "model_type": "smollm3",
    "num_hidden_layers": 1,
    "max_position_embeddings": 64,
    "hidden_size": 4,
    "intermediate_size": 8,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "rms_norm_eps": 1e-6,
    "rope_theta": 5e6,
    "bos_token_id": 2,
    "eos_token_id": 2,
}
TOKENIZER = {
    "model": {"vocab": {"b": 1, "a": 0}, "merges": [["a", "b"]]},
    "added_tokens": [{"id": 2, "content": "<|end|>", "special": True}, {"id": 3, "content": "<t>", "special": False}],
}


def smollm3_files():
    header, data = {}, b""
    for name, values in TENSORS.items():
        halves = (values.view(np.uint32) >> 16).astype("<u2").tobytes()  # bfloat16 is the upper half of a float
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [len(data), len(data) + len(halves)]}
        data += halves
    head = json.dumps(header).encode()
    texts = {"config.json": json.dumps(CONFIG).encode(), "tokenizer.json": json.dumps(TOKENIZER).encode()}
    return texts | {"model.safetensors": struct.pack("<Q", len(head)) + head + data}


def test_weights_and_vocabulary_arrive_as_llama_cpp_reads_them(tmp_path):
    assert not needs_conversion(tmp_path)
    for name, content in smollm3_files().items():
        (tmp_path / name).write_bytes(content)
    assert needs_conversion(tmp_path)
    convert(tmp_path, tmp_path / "model.gguf")
    read = gguf.GGUFReader(tmp_path / "model.gguf")
    assert {tensor.name: tensor.data.tolist() for tensor in read.tensors} == {
        "blk.0.attn_q.weight": ROWS[[0, 2, 1, 3, 4, 6, 5, 7]].tolist(),
        "blk.0.attn_k.weight": ROWS[[0, 4, 1, 5, 2, 6, 3, 7]].tolist(),
        "blk.0.attn_v.weight": (-ROWS).tolist(),
        "output_norm.weight": [0.5, 1, 2, 4],
    }
    assert read.fields["tokenizer.ggml.tokens"].contents() == ["a", "b", "<|end|>", "<t>"]
    assert read.fields["tokenizer.ggml.token_type"].contents() == [1, 1, 3, 4]
    assert read.fields["smollm3.attention.head_count_kv"].contents() == 1
