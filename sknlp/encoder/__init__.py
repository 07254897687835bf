"""Running hub models: loading them, spelling text out for them, and their arithmetic."""
