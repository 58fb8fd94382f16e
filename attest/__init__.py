"""Evidence and its checking. Nothing here imports a study, torch or scipy."""
