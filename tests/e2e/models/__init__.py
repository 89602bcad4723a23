"""Inference and training with PyTorch and XGBoost, time slices and a capacity reservation."""
