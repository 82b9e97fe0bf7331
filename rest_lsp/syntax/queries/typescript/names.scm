[(function_declaration) (function_expression) (generator_function_declaration) (generator_function)
 (arrow_function) (method_definition) (function_signature) (method_signature) (call_signature)
 (abstract_method_signature) (construct_signature) (function_type) (constructor_type)
 (internal_module) (module) (conditional_type)] @function
[(statement_block) (for_statement) (for_in_statement) (catch_clause) (switch_body) (class)
 (class_declaration) (abstract_class_declaration) (interface_declaration) (type_alias_declaration)
 (index_signature)] @scope
(_ parameters: (_) body: (statement_block) @same)
(conditional_type alternative: (_) @outside)
[(class_body) (interface_body) (object_type) (enum_body)] @class
(object) @class.literal

[(identifier) @use (type_identifier) @use.type]
(shorthand_property_identifier) @use.short @field.short
(export_specifier name: (identifier) @use.value.type)
(export_specifier name: (identifier) @use.value.type.exported !alias)
(export_statement value: (identifier) @use.value.type)
(nested_type_identifier module: (identifier) @use.value.type)
[(export_specifier alias: (_) @label) (namespace_export (_) @label) (import_specifier name: (_) @label)]
(export_statement (export_clause (export_specifier (identifier) @label)) source: (_))
[(required_parameter name: (identifier) @label) (optional_parameter name: (identifier) @label)]
(index_signature name: (_) @label)

(member_expression object: (_) @receiver property: (property_identifier) @member)
(member_expression object: (_) @receiver property: (private_property_identifier) @member.call)
(nested_type_identifier module: (_) @receiver name: (_) @member.type)
(lookup_type (_) @receiver (literal_type (string (string_fragment) @member)))
(pair_pattern key: (property_identifier) @member)
(_ name: (property_identifier) @field)
(_ name: (private_property_identifier) @field.call)
(pair key: (property_identifier) @field)
(method_definition name: (property_identifier) @field.outside)
(method_definition name: (private_property_identifier) @field.call.outside)
(assignment_expression left: (member_expression object: (this) @receiver property: (property_identifier) @field))

(variable_declarator name: (identifier) @binding)
(variable_declaration (variable_declarator name: (identifier) @binding.hoisted))
[(function_declaration name: (_) @binding.outside) (function_signature name: (_) @binding.outside)
 (generator_function_declaration name: (_) @binding.outside)]
[(function_expression name: (_) @binding) (generator_function name: (_) @binding)]
[(class_declaration name: (_) @binding.value.type.outside body: (_) @type)
 (abstract_class_declaration name: (_) @binding.value.type.outside body: (_) @type)]
(class name: (_) @binding.value.type body: (_) @type)
(interface_declaration name: (_) @binding.type.outside body: (_) @type)
(type_alias_declaration name: (_) @binding.type.outside value: (_) @type)
(enum_declaration name: (_) @binding.value.type body: (_) @type)
[(enum_body name: (property_identifier) @binding) (enum_assignment name: (property_identifier) @binding)]
(internal_module name: (identifier) @binding.value.type.outside)
(import_alias . (identifier) @binding.value.type)
[(type_parameter name: (_) @binding.type) (mapped_type_clause name: (_) @binding.type)]
(infer_type . (type_identifier) @binding.type.hoisted)
[(required_parameter pattern: (identifier) @binding) (optional_parameter pattern: (identifier) @binding)]
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @binding @field)
(arrow_function parameter: (_) @binding)
(catch_clause parameter: (identifier) @binding)
(for_in_statement kind: _ left: (identifier) @binding)
(shorthand_property_identifier_pattern) @binding.short @member.short
[(pair_pattern value: (identifier) @binding) (array_pattern (identifier) @binding)
 (assignment_pattern left: (identifier) @binding) (rest_pattern (identifier) @binding)]
(assignment_expression left: [
  (array_pattern (identifier) @use)
  (object_pattern (shorthand_property_identifier_pattern) @use.short @member.short)])

[(import_clause (identifier) @binding.value.type.imported.alias)
 (namespace_import (identifier) @binding.value.type.imported.alias)
 (import_require_clause (identifier) @binding.value.type.imported.alias)
 (import_specifier alias: (_) @binding.value.type.imported.alias)]
(import_specifier name: (identifier) @binding.value.type.imported !alias)

(_ [name: (_) @typed pattern: (identifier) @typed] value: (_) @type)
(_ [name: (_) @typed pattern: (identifier) @typed] type: (type_annotation) @type)
(_ name: (_) @typed return_type: (_) @type)
(pair key: (_) @typed value: (_) @type)
(assignment_expression left: (member_expression property: (_) @typed) right: (_) @type)
(type_parameter name: (_) @typed constraint: (constraint (_) @type))
(_ [name: (object_pattern [(shorthand_property_identifier_pattern) @typed (pair_pattern key: (_) @typed)
     (object_assignment_pattern left: (_) @typed)])
    pattern: (object_pattern [(shorthand_property_identifier_pattern) @typed (pair_pattern key: (_) @typed)
     (object_assignment_pattern left: (_) @typed)])]
   [type: (type_annotation) @receiver value: (_) @receiver])
(variable_declarator type: (_) @receiver value: (object [
  (pair key: (_) @typed) (shorthand_property_identifier) @typed (method_definition name: (_) @typed)]))
