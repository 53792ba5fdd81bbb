"""A small support agent with a scripted model, in two versions. The second has three bugs."""
