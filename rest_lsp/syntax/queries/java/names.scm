[(method_declaration) (constructor_declaration) (compact_constructor_declaration) (lambda_expression)] @function
[(block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement)
 (switch_block)] @scope
[(class_declaration) (interface_declaration) (enum_declaration) (record_declaration)
 (annotation_type_declaration)] @class
[(object_creation_expression (class_body) @class) (enum_constant body: (class_body) @class)]

[(identifier) @use.value.type (type_identifier) @use.type]
[(scoped_identifier (identifier) @label) (labeled_statement (identifier) @label)
 (break_statement (identifier) @label) (continue_statement (identifier) @label)
 (element_value_pair key: (_) @label)]
(method_invocation name: (_) @use.call)
(method_invocation object: (_) @receiver name: (_) @member.call)
(method_reference . (_) @receiver (identifier) @member.call)
(field_access object: (_) @receiver field: (identifier) @member.value.type)
(scoped_type_identifier . (_) @receiver (type_identifier) @member.type)
(switch_expression condition: (_) @receiver body: (_ (_ (switch_label (identifier) @use @member))))
(constructor_declaration name: (_) @use.type)

[(class_declaration name: (_) @binding.type.outside) (enum_declaration name: (_) @binding.type.outside)
 (interface_declaration name: (_) @binding.type.outside) (record_declaration name: (_) @binding.type.outside)
 (annotation_type_declaration name: (_) @binding.type.outside)] @type
(type_parameter . (type_identifier) @binding.type)
(method_declaration name: (_) @binding.call.fresh.outside)
[(variable_declarator name: (_) @binding) (formal_parameter name: (_) @binding)
 (catch_formal_parameter name: (_) @binding) (resource name: (_) @binding)
 (enum_constant name: (_) @binding) (inferred_parameters (identifier) @binding)
 (lambda_expression parameters: (identifier) @binding)]
(record_declaration parameters: (_ (formal_parameter name: (_) @binding.value.call)))
(local_variable_declaration declarator: (_ name: (_) @binding @since))
(enhanced_for_statement name: (_) @binding value: (_) @since)
[(instanceof_expression right: (_) @type name: (_) @binding.fresh @since)
 (type_pattern (_) @type (identifier) @binding.fresh @since)]
(import_declaration (scoped_identifier name: (_) @binding.value.type.call.imported))

(variable_declarator name: (_) @typed value: (_) @type)
(_ type: (_) @type [name: (identifier) @typed declarator: (_ name: (_) @typed)] (#not-eq? @type "var"))
