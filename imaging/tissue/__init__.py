"""DAB-stained tissue cores: expression level, location and features."""
