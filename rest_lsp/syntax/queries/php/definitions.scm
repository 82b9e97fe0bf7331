(class_declaration name: (_) @name) @type
(interface_declaration name: (_) @name) @type
(trait_declaration name: (_) @name) @type
(enum_declaration name: (_) @name) @type
(function_definition name: (_) @name) @function
(method_declaration name: (_) @name) @function
(const_element . (name) @name) @value
(enum_case name: (_) @name) @value
(property_element name: (variable_name (name) @name)) @value
(property_promotion_parameter name: (variable_name (name) @name @attribute))
[(anonymous_function) (anonymous_class)] @local
"private" @private
