(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(record_declaration name: (_) @name) @type
(annotation_type_declaration name: (_) @name) @type
(method_declaration name: (_) @name) @function
(variable_declarator name: (_) @name) @value
(enum_constant name: (_) @name) @value
(record_declaration parameters: (_ (formal_parameter name: (_) @name @value)))
[(block) (constructor_declaration)] @local
"private" @private
