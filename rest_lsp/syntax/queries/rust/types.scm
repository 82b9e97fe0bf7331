(self) @self
([(identifier) (type_identifier)] @self (#eq? @self "Self"))
[(impl_item type: (_) @means) (generic_type type: (_) @means) (reference_type type: (_) @means)
 (reference_expression value: (_) @means) (struct_expression name: (_) @means)
 (call_expression function: (_) @means) (field_expression field: (_) @means)
 (scoped_identifier name: (_) @means)]
(primitive_type) @builtin
