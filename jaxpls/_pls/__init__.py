"""The component loop, and the methods that tell it how to pick weights."""
