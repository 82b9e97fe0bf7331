(function_call name: (identifier) @_name (#eq? @_name "require")) @statement
