(class_specifier name: (type_identifier) @name body: (_)) @type
(alias_declaration name: (_) @name) @type
(function_declarator
  declarator: (qualified_identifier scope: (namespace_identifier) @owner name: (identifier) @name)) @function
(field_initializer_list) @local
