"""A user's table on disk, read and written in chunks. Only this package needs pyarrow."""
