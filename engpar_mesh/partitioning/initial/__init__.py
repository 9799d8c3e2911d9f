"""First partitions of a level that has none yet, or is far from balance."""
