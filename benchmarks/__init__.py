"""Speed and accuracy benchmarks. Run each as `python -m benchmarks.NAME`."""
