"""The dataset on disk: shards, the manifest, and the folder that holds them."""
