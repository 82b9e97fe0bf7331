"""The next edit: what the user's latest changes leave to be done.

`history` remembers the changes, and `rewrites` reads what each of them did. `renames`, `repeats`,
`calls` and `imports` propose edits in the same file, and `pending` carries some on to others.
`choosing` weighs the proposals, asks `judging` for the model's view, and offers one or none.
"""
