"""A small support agent with a scripted model, and five commits to its prompt that bring three bugs."""
