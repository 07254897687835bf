"""One interface to any model. `adapter` finds a model's task, and each task is a module."""
