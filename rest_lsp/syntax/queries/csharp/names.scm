[(method_declaration) (constructor_declaration) (local_function_statement) (lambda_expression)
 (anonymous_method_expression) (operator_declaration) (indexer_declaration) (delegate_declaration)
 (accessor_declaration) (arrow_expression_clause)] @function
[(block) (for_statement) (foreach_statement) (catch_clause) (using_statement) (switch_section)
 (switch_expression_arm) (query_expression)] @scope
[(class_declaration) (struct_declaration) (interface_declaration) (record_declaration)
 (enum_declaration)] @class

(identifier) @use.value.type.call
(_ [type: (identifier) @use.type returns: (identifier) @use.type])
[(type_argument_list (identifier) @use.type) (constructor_declaration name: (_) @use.type)]
[(using_directive (identifier) @label) (qualified_name (identifier) @label) (attribute name: (_) @label)
 (anonymous_object_creation_expression (identifier) @label . "=") (attribute_argument name: (_) @label)]
(member_access_expression expression: (_) @receiver name: [
  (identifier) @member.value.type.call (generic_name (identifier) @member.call)])
(member_access_expression "this" @receiver name: (identifier) @member.value.call)
(conditional_access_expression condition: (_) @receiver (member_binding_expression name: (_) @member.value.call))
(initializer_expression (assignment_expression left: (identifier) @member))
(object_creation_expression type: (_) @receiver initializer: (_ (assignment_expression left: (_) @typed)))
(argument name: (_) @label)
(invocation_expression function: (_) @callee arguments: (_ (argument name: (_) @keyword)))

[(class_declaration name: (_) @binding.type.outside) (struct_declaration name: (_) @binding.type.outside)
 (interface_declaration name: (_) @binding.type.outside) (record_declaration name: (_) @binding.type.outside)
 (enum_declaration name: (_) @binding.type.outside)] @type
(type_parameter name: (_) @binding.type)
(method_declaration name: (_) @binding.call.fresh.outside)
(local_function_statement name: (_) @binding.call.outside)
[(variable_declarator name: (_) @binding) (parameter name: (_) @binding) (implicit_parameter) @binding
 (parameter_list name: (_) @binding) (property_declaration name: (_) @binding)
 (enum_member_declaration name: (_) @binding) (catch_declaration name: (_) @binding)
 (declaration_expression name: (_) @binding) (declaration_pattern name: (_) @binding)
 (parenthesized_variable_designation name: (_) @binding)
 (from_clause name: (_) @binding)]
(foreach_statement left: (identifier) @binding right: (_) @since)

(variable_declarator name: (_) @typed (object_creation_expression) @type)
(variable_declaration type: (_) @type (variable_declarator name: (_) @typed))
(_ [type: (_) @type returns: (_) @type] name: (_) @typed)
