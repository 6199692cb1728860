name: Qwen/Qwen-7B
chat: false
