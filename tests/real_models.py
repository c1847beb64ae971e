"""Real models from the Hugging Face hub, kept in .venv between runs."""

import json
import os
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import numpy as np
from conftest import PROJECT, program
from loopback import free_ports, until

from workbench.models.embedders import DEFAULT_MODEL, LocalEmbedder

KEPT = (PROJECT / ".venv/models").resolve()
INSTRUCT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def with_minilm(workbench_home):
    """As if `workbench embed` had fetched it there."""
    if not (embedder := LocalEmbedder(DEFAULT_MODEL, KEPT)).weights:
        embedder.download()
    workbench_home.mkdir(exist_ok=True)
    (workbench_home / "models").symlink_to(KEPT)


@contextmanager
def llama_server():
    """Its address."""
    command = [program("llama-server"), "--model", _instruct_model(), "--alias", "smol", "--jinja", "--temp", "0"]
    (port,) = free_ports(1)
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "8192", "--threads", "1", "--offline"]

    def is_ready():
        assert process.poll() is None
        with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
            return True

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            until(is_ready)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _instruct_model():
    if not (path := KEPT / "instruct.gguf").exists():
        from huggingface_hub import hf_hub_download

        names = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
        files = [Path(hf_hub_download(INSTRUCT_MODEL, name, local_dir=KEPT / INSTRUCT_MODEL)) for name in names]
        _write_gguf(
            draft := path.with_suffix(f".{os.getpid()}"), *(json.loads(one.read_bytes()) for one in files[:3]), files[3]
        )
        draft.replace(path)
    return path


def _write_gguf(path, config, tokenizer, chat, weights):
    """llama.cpp reads only its own format."""
    import gguf
    from safetensors import deserialize

    writer, heads = (
        gguf.GGUFWriter(path, "llama"),
        {"q": config["num_attention_heads"], "k": config["num_key_value_heads"]},
    )
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q"])
    writer.add_head_count_kv(heads["k"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    vocabulary, special = tokenizer["model"]["vocab"], {one["content"] for one in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens := sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([gguf.TokenType.CONTROL if one in special else gguf.TokenType.NORMAL for one in tokens])
    writer.add_token_merges([one if isinstance(one, str) else " ".join(one) for one in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in deserialize(weights.read_bytes()):
        values = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
        if count := heads.get(name.split(".")[-2].removesuffix("_proj")):  # It rotates neighbours, and not halves.
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        kind = gguf.GGMLQuantizationType.Q8_0 if values.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, [".weight"]), gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
