[(function_definition) (preproc_function_def)] @function
[(compound_statement) (for_statement) (parameter_list)] @scope
(function_definition declarator: [
  (function_declarator parameters: (_) @same)
  (_ (function_declarator parameters: (_) @same))
  (_ (_ (function_declarator parameters: (_) @same)))])
(field_declaration_list) @class

[(identifier) @use (type_identifier) @use.type]
(field_expression argument: (_) @receiver field: (_) @member)
(field_designator (_) @member)
(declaration type: (_) @receiver declarator: (_ value: (_ (_ designator: (_ (field_identifier) @typed)))))

(_ declarator: [(identifier) (field_identifier)] @binding)
(parenthesized_declarator (identifier) @binding)
(declaration declarator: [(identifier) @typed @since (_ declarator: (identifier) @typed @since)])
(function_declarator declarator: (identifier) @binding.global)
(function_definition declarator: [
  (function_declarator declarator: (field_identifier) @binding.outside)
  (_ (function_declarator declarator: (field_identifier) @binding.outside))])
(_ declarator: (type_identifier) @binding.type)
(_ name: (type_identifier) @binding.type body: (_) @type)
(enumerator name: (_) @binding.hoisted)
(preproc_def name: (_) @binding.value.type.global)
(preproc_function_def name: (_) @binding.global)
(preproc_params (identifier) @binding)

(_ type: (_) @type declarator: [
  (_) @typed (_ declarator: (_) @typed) (_ declarator: (_ declarator: (_) @typed))])
