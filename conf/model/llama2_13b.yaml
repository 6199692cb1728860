name: meta-llama/Llama-2-13b-hf
chat: false
