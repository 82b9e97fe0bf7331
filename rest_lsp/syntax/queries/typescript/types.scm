[(this) (this_type)] @self
(super) @super
(member_expression property: (_) @means)
[(call_expression function: (_) @means) (new_expression constructor: (_) @means)]
[(type_annotation (_) @means) (parenthesized_expression (_) @means) (await_expression (_) @means)
 (non_null_expression (_) @means) (as_expression (_) @means .) (parenthesized_type (_) @means)]
(as_expression . (_) @means "const")
(generic_type name: (_) @_wrapper type_arguments: (_ . (_) @means)
  (#any-of? @_wrapper "Promise" "Partial" "Readonly" "Required" "Omit" "Pick" "NonNullable"))
[(generic_type name: (_) @means) (nested_type_identifier name: (_) @means)]
(union_type . (_) @means . (literal_type) .)
(intersection_type (_) @base)
(_ (class_heritage [(extends_clause value: (_) @base) (implements_clause (_) @base)]))
(interface_declaration (extends_type_clause (_) @base))
[(string) (template_string) (array) (array_type) (predefined_type) (regex)] @builtin
