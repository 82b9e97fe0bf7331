(class_declaration name: (_) @name) @type
(abstract_class_declaration name: (_) @name) @type
(class name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(type_alias_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(function_declaration name: (_) @name) @function
(generator_function_declaration name: (_) @name) @function
(function_signature name: (_) @name) @function
(method_definition name: (_) @name) @function
(method_signature name: (_) @name) @function
(abstract_method_signature name: (_) @name) @function
(variable_declarator name: (identifier) @name) @value
(public_field_definition name: (_) @name) @value
(property_signature name: (_) @name) @value
(enum_assignment name: (_) @name) @value
(enum_body name: (_) @name @value)
(assignment_expression left: (member_expression object: (this) property: (_) @name @attribute))
(required_parameter (accessibility_modifier) pattern: (identifier) @name @attribute)
[(arrow_function) (function_expression) (object) (class !name) (for_statement) (type_parameters)] @local
(accessibility_modifier "private") @private
(assignment_expression
  left: (member_expression object: (_) @_exports property: (_) @name @value)
  (#any-of? @_exports "exports" "module.exports"))
