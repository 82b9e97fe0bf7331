(class_definition name: (_) @name) @type
(function_definition name: (_) @name) @function
(assignment left: (identifier) @name) @value
(assignment left: (pattern_list (identifier) @name @value))
(type_alias_statement left: (type [(identifier) @name (generic_type (identifier) @name)])) @type
(assignment left: (attribute object: (identifier) @_self attribute: (_) @name @attribute)
  (#eq? @_self "self"))
[(for_statement) (while_statement) (with_statement)] @local
