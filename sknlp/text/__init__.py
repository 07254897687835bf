"""From strings to flat arrays: folding, tokens, segmentation and the ragged container."""
