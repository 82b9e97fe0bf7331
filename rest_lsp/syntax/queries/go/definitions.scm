(type_spec name: (_) @name) @type
(type_alias name: (_) @name) @type
(function_declaration name: (_) @name) @function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: [
    (type_identifier) @owner
    (generic_type type: (_) @owner)
    (pointer_type [(type_identifier) @owner (generic_type type: (_) @owner)])]))
  name: (_) @name) @function
(method_elem name: (_) @name) @function
(field_declaration name: (_) @name) @value
(const_spec (identifier) @name @value)
(var_spec (identifier) @name @value)
(func_literal) @local
