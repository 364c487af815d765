"""Sonoscene tells where a recording was made."""

__version__ = "0.1.0"
