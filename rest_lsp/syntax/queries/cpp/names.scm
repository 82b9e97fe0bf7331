(lambda_expression) @function
(lambda_expression declarator: (_ parameters: (_) @same))
[(for_range_loop) (catch_clause) (if_statement) (while_statement)] @scope
(catch_clause parameters: (_) @same)

(call_expression function: (identifier) @use.value.type)
(namespace_identifier) @use.type
(qualified_identifier scope: (_) @receiver name: [(identifier) @member (type_identifier) @member.type])
(function_declarator declarator: (qualified_identifier scope: (_) @receiver name: (identifier) @field))
(field_initializer . (field_identifier) @use.outside)

[(reference_declarator [(identifier) (field_identifier)] @binding)
 (structured_binding_declarator (identifier) @binding)]
; A constructor has no type, and its class's name.
([(function_definition !type declarator: (function_declarator declarator: (identifier) @use.type))
  (declaration !type declarator: (function_declarator declarator: (identifier) @use.type))
  (destructor_name (identifier) @use.type)])
(_ type: (_) @type declarator: (reference_declarator (_) @typed))
