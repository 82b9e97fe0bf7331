[(function_definition) (method_declaration)] @function.sealed
[(anonymous_function) (arrow_function)] @function
[(class_declaration) (interface_declaration) (trait_declaration) (enum_declaration)] @class.closed

(variable_name (name) @use)
[(named_type (name) @use.type) (base_clause (name) @use.type) (class_interface_clause (name) @use.type)
 (object_creation_expression (name) @use.type) (_ scope: (name) @use.type)
 (class_constant_access_expression . (name) @use.type)]
(function_call_expression function: (name) @use.call)
[(member_access_expression object: (_) @receiver name: (name) @member)
 (nullsafe_member_access_expression object: (_) @receiver name: (name) @member)
 (scoped_property_access_expression scope: (_) @receiver name: (variable_name (name) @member))
 (class_constant_access_expression . (_) @receiver (name) @member.type)]
[(member_call_expression object: (_) @receiver name: (name) @member.call)
 (nullsafe_member_call_expression object: (_) @receiver name: (name) @member.call)
 (scoped_call_expression scope: (_) @receiver name: (name) @member.call)]

[(class_declaration name: (_) @binding.type.outside) (interface_declaration name: (_) @binding.type.outside)
 (trait_declaration name: (_) @binding.type.outside) (enum_declaration name: (_) @binding.type.outside)] @type
(function_definition name: (_) @binding.call.global)
(method_declaration name: (_) @field.call.outside)
[(property_element name: (variable_name (name) @field)) (const_element . (name) @field.type)]
[(simple_parameter name: (_ (name) @binding)) (variadic_parameter name: (_ (name) @binding))]
(property_promotion_parameter name: (_ (name) @binding @field))
[(assignment_expression left: (variable_name (name) @binding))
 (list_literal (variable_name (name) @binding)) (catch_clause name: (_ (name) @binding))
 (static_variable_declaration name: (_ (name) @binding))
 (foreach_statement "as" . [(variable_name (name) @binding) (pair (variable_name (name) @binding))])]
(anonymous_function_use_clause (variable_name (name) @use.borrows))

(_ type: (_) @type name: (variable_name (name) @typed))
(assignment_expression left: (variable_name (name) @typed) right: (object_creation_expression) @type)
