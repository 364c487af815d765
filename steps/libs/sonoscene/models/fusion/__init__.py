"""The classifier of pooled features: a kernel expert per feature type, mixed and calibrated."""
