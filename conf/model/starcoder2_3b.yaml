name: bigcode/starcoder2-3b
chat: false
