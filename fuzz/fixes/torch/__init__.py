"""The PyTorch importer."""
