"""The formula search: the machinery that its families share."""
