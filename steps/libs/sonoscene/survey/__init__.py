"""Scenes and sound levels along a recording."""
