(struct_specifier name: (type_identifier) @name body: (_)) @type
(union_specifier name: (type_identifier) @name body: (_)) @type
(enum_specifier name: (type_identifier) @name body: (_)) @type
(type_definition type: (_ !name body: (_)) declarator: (type_identifier) @name) @type
(type_definition declarator: [
  (type_identifier) @name @type (pointer_declarator declarator: (type_identifier) @name @type)])
(function_declarator declarator: [(identifier) (field_identifier)] @name) @function
(field_identifier) @name @value
(declaration declarator: (identifier) @name @value)
(init_declarator declarator: [(identifier) @name (_ declarator: (identifier) @name)]) @value
(enumerator name: (_) @name) @value
(preproc_def name: (_) @name) @value
(preproc_function_def name: (_) @name) @value
[(compound_statement) (field_expression) (initializer_list)] @local
"static" @static
