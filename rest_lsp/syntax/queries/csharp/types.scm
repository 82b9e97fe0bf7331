"this" @self
[(member_access_expression name: (_) @means) (invocation_expression function: (_) @means)
 (object_creation_expression type: (_) @means) (generic_name (identifier) @means)
 (nullable_type (_) @means) (parenthesized_expression (_) @means) (argument (_) @means .)]
[(predefined_type) (array_type)] @builtin
(_ (base_list (_) @base))
