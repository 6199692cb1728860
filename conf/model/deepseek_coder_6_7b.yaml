name: deepseek-ai/deepseek-coder-6.7b-base
chat: false
