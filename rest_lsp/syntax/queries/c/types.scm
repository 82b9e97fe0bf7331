[(field_expression field: (_) @means) (call_expression function: (_) @means)
 (pointer_expression argument: (_) @means) (subscript_expression argument: (_) @means)
 (parenthesized_expression (_) @means) (struct_specifier body: (_) @means)
 (struct_specifier name: (_) @means !body)]
