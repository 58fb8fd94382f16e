"""The pinned image: its lock, its inputs and its offline build."""
