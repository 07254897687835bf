"""What the three network estimators share."""
