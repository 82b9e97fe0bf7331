; Slices and maps have no members, so they can stand for what they hold.
[(pointer_type (_) @means) (slice_type element: (_) @means) (array_type element: (_) @means)
 (map_type value: (_) @means) (generic_type type: (_) @means) (parenthesized_expression (_) @means)
 (parameter_list . (parameter_declaration type: (_) @means)) (composite_literal type: (_) @means)
 (unary_expression operand: (_) @means) (index_expression operand: (_) @means)
 (selector_expression field: (_) @means) (type_assertion_expression type: (_) @means)]
(call_expression function: (identifier) @_maker arguments: (_ . (_) @means) (#any-of? @_maker "new" "make"))
(call_expression function: (_) @means)
(qualified_type) @builtin
(struct_type (field_declaration_list (field_declaration !name type: (_) @base)))
(type_spec type: (_) @base)
(interface_type (type_elem (_) @base))
