"""Extraction, training, decoding, model directories, systems and jobs."""
