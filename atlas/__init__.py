"""What is known about proteins and images: ingest, analysis and review."""
