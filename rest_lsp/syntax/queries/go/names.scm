[(function_declaration) (method_declaration) (func_literal) (function_type) (method_elem)] @function
[(block) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)
 (expression_case) (type_case) (default_case) (communication_case)] @scope
(_ parameters: (_) body: (block) @same)
[(type_spec) (struct_type) (interface_type)] @class

[(identifier) @use.value.type (type_identifier) @use.type]
(selector_expression operand: (_) @receiver field: (_) @member)
(qualified_type package: (_) @use.type name: (_) @label)
(keyed_element key: (literal_element (identifier) @member))
(composite_literal type: (map_type) body: (_ (keyed_element key: (_ (identifier) @use))))
(composite_literal type: (_) @receiver body: (_ (keyed_element key: (_ (identifier) @typed))))
(composite_literal type: (_) @receiver body: (_ [
  (literal_element (literal_value (keyed_element key: (_ (identifier) @typed))))
  (keyed_element value: (_ (literal_value (keyed_element key: (_ (identifier) @typed)))))]))
(field_declaration name: (_) @field.own)
(method_elem name: (_) @field.outside)
(method_declaration receiver: (_ (_ type: (_) @receiver)) name: (_) @field.own)

(function_declaration name: (_) @binding.outside)
(type_spec name: (_) @binding.type.outside) @type
(type_alias name: (_) @binding.type type: (_) @type)
(type_parameter_declaration name: (_) @binding.type)
(method_declaration receiver: (_ (_ type: [
  (generic_type (type_arguments (_ (type_identifier) @binding.type)))
  (pointer_type (generic_type (type_arguments (_ (type_identifier) @binding.type))))])))
[(parameter_declaration name: (_) @binding) (variadic_parameter_declaration name: (_) @binding)]
[(var_spec name: (_) @binding) (const_spec (identifier) @binding)]
(var_spec name: (_) @typed) @since
(short_var_declaration left: (_ (identifier) @binding)) @since
(range_clause left: (_ (identifier) @binding) ":=") @since
(receive_statement left: (_ (identifier) @binding) ":=") @since
(type_switch_statement alias: (_ (identifier) @binding) value: (_) @since)
(import_spec name: (package_identifier) @binding.type.imported.alias)

(_ name: [(identifier) (field_identifier)] @typed type: (_) @type)
(_ name: (_) @typed result: (_) @type)
(short_var_declaration left: (_ . (identifier) @typed) right: (_ . (_) @type))
(var_spec . name: (_) @typed value: (_ . (_) @type))
(range_clause left: (_ (identifier) . (identifier) @typed) right: (_) @type)
