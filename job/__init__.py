"""What runs inside the image: the receipt, the official run and the studies."""
