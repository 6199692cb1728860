name: codellama/CodeLlama-13b-hf
chat: false
