"""Kaldi's lists and archives."""
