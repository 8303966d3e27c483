"""Writes Hugging Face's SmolLM2-135M-Instruct as a GGUF file. llama.cpp's own converter needs PyTorch."""

import json
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import snapshot_download

files = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
revision = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
folder = Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", revision=revision, allow_patterns=files))
config, tokenizer = (json.loads((folder / name).read_text()) for name in files[:2])
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
tokens, special = (
    sorted(vocabulary := tokenizer["model"]["vocab"], key=vocabulary.get),
    {each["content"] for each in tokenizer["added_tokens"]},
)
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)

content = (folder / "model.safetensors").read_bytes()
start = 8 + int.from_bytes(content[:8], "little")
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in json.loads(content[8:start]).items():
    if name != "__metadata__":
        first, last = (start + offset for offset in entry["data_offsets"])
        # A bfloat16 is the upper half of a float32.
        tensor = (numpy.frombuffer(content[first:last], numpy.uint16).astype(numpy.uint32) << 16).view(numpy.float32)
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring pairs, where the original rotates halves.
            tensor = tensor.reshape(count, 2, -1, entry["shape"][1]).swapaxes(1, 2)
        tensor = tensor.reshape(entry["shape"])
        # Without a processor's newer instructions, llama.cpp generates several times faster from 8 bits than from 16.
        kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim > 1 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(tensor, kind), raw_dtype=kind)
for write in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
    write()
