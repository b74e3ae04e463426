"""What is asked of a fitted kernel model: pre-images, gradients, novelty, and a good gamma."""
