"""annotations -> survey -> checked samples -> shard plans -> shards -> manifest"""
