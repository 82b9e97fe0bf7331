"""The next edit: what the user's latest changes leave to be done in the same file.

`history` remembers the changes, and `rewrites` reads what each of them did. The sources in
`renames`, `repeats`, `calls` and `imports` propose edits, with the help of `outline` and `scopes`.
`choosing` weighs the proposals, asks `judging` for the model's view, and offers one or none.
"""
