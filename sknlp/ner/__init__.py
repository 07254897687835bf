"""Named-entity recognition, on tokens and on raw text."""
