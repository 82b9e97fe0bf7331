(call !receiver method: (identifier) @_name (#any-of? @_name "require" "require_relative")) @statement
