"""Features from pretrained networks. Only `networks` imports PyTorch and timm."""
