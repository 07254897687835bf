"""sknlp."""
