(comment) @comment
[(string) (heredoc_body)] @string
