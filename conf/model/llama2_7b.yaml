name: meta-llama/Llama-2-7b-hf
chat: false
