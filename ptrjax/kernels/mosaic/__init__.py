"""What the Pallas Mosaic GPU kernels share."""
