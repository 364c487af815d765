"""The time-delay neural network of Moritz and others (2016)."""
