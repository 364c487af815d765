"""Feature types."""
