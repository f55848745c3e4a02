"""Features from pretrained networks. Only `networks` and `architectures` import PyTorch."""
