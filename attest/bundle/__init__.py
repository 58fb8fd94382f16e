"""The files of a bundle, its manifest and its signature."""
