[((name) @self (#eq? @self "this")) (relative_scope) @self]
[(variable_name (name) @means) (named_type (_) @means) (object_creation_expression (name) @means)]
(_ (base_clause (name) @base))
