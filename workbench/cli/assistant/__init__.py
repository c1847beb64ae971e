"""The commands that use models, and Recall."""
