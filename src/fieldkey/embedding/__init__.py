"""Turn photos into features, through the cache and any cluster."""
