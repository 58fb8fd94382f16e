"""The author's steps, from an empty folder to an authorization."""
