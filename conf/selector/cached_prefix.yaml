_target_: cds.selection.cached_prefix.CachedPrefix
name: cached_prefix
retriever: ${retriever}
retrieved: 5 # of the k demonstrations. The others are the shared block
