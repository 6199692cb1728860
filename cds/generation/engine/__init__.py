"""Local inference: continuous batching over a paged KV cache, or `generate` as the fallback."""
