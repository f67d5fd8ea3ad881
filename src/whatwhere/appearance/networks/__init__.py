"""Features from PyTorch networks that others have trained. Only `backbones` and `running` import PyTorch."""
