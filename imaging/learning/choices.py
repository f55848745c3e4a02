"""The options of a training run. This module has no imports, so that forms and `--help` load quickly."""

LEARNERS = {
    "blend": "Blend of a linear model, extra trees and a network",
    "svm": "RBF SVM",
    "forest": "Random forest",
    "network": "Network with two layers of 200",
    "linear": "Linear model",
}
SELECTIONS = {
    "none": "Every feature",
    "auto": "Stepwise discriminant analysis, if it beats every feature",
    "sda": "Stepwise discriminant analysis",
    "forest": "Random-forest importance",
}
DEEP_NETWORKS = {
    "resnet18": "ResNet-18",
    "resnet50": "ResNet-50",
    "resnet101": "ResNet-101",
    "densenet201": "DenseNet-201",
    "dinov2": "DINOv2",
}
NETWORK_INPUT_SIDE = 224  # pixels
