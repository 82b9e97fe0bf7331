"""What is learned on the user's machine: a few numbers for each model, and counts of its use."""
