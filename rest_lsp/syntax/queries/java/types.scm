(this) @self
(super) @super
[(field_access field: (_) @means) (method_invocation name: (_) @means) (generic_type . (_) @means)
 (object_creation_expression type: (_) @means) (cast_expression type: (_) @means)
 (parenthesized_expression (_) @means) (scoped_type_identifier (_) @means .)]
[(integral_type) (boolean_type) (floating_point_type) (array_type)] @builtin
[(class_declaration (superclass (_) @base)) (object_creation_expression type: (_) @base)]
(_ [(super_interfaces (type_list (_) @base)) (extends_interfaces (type_list (_) @base))])
