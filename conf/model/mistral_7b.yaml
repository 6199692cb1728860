name: mistralai/Mistral-7B-v0.1
chat: false
