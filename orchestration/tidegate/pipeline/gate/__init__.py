"""What has to be built, and every reason not to publish it. These are decisions over state that was read already."""
