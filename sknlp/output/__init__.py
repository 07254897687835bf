"""Writing any model's answers: as streams, for annotation tools, and into the user's own table."""
