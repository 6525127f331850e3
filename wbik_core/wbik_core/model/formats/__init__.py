"""One reader for each model format. Each returns a `Description`."""
