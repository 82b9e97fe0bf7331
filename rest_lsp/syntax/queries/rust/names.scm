[(function_item) (function_signature_item) (closure_expression) (mod_item)] @function
[(block) (match_arm) (for_expression) (if_expression) (while_expression)] @scope
(if_expression alternative: (_) @outside)
[(struct_item) (enum_item) (trait_item) (impl_item)] @class.closed

[(identifier) @use (type_identifier) @use.type]
[(lifetime (identifier) @label) (label (identifier) @label) (macro_invocation macro: (_) @label)]
(token_tree ["." "::"] . (identifier) @member)
(token_tree (identifier) @label . ":")
(token_tree (string_literal (string_content) @use.format))
(field_expression value: (_) @receiver field: (field_identifier) @member)
(call_expression function: (field_expression field: (field_identifier) @member.call))
(scoped_identifier path: (identifier) @use.type)
(scoped_identifier path: (_) @receiver name: (_) @member.value.call)
(scoped_type_identifier name: (_) @label)
(struct_expression name: (_) @receiver body: (_ [
  (field_initializer field: (_) @member) (shorthand_field_initializer (_) @use.short @member.short)]))
(struct_pattern type: (_) @receiver (field_pattern name: [
  (field_identifier) @member (shorthand_field_identifier) @binding.fresh.short @member.short]))

[(struct_item name: (_) @binding.type.value.outside) (enum_item name: (_) @binding.type.outside)
 (trait_item name: (_) @binding.type.outside)] @type
(type_item name: (_) @binding.type type: (_) @type)
(function_item name: (_) @binding.outside)
(impl_item body: (_ (function_item name: (_) @field.call.outside)))
(trait_item body: (_ (_ name: (identifier) @field.call.outside)))
[(field_declaration name: (_) @field) (enum_variant name: (_) @field)]
[(const_item name: (_) @binding) (static_item name: (_) @binding)]
; A name in a pattern binds, unless it is spelled as a constant or a variant is.
([(_ pattern: (identifier) @binding.fresh) (closure_parameters (identifier) @binding.fresh)
  (tuple_pattern (identifier) @binding.fresh) (slice_pattern (identifier) @binding.fresh)
  (tuple_struct_pattern "(" (identifier) @binding.fresh) (match_pattern . (identifier) @binding.fresh)
  (mut_pattern (identifier) @binding.fresh) (ref_pattern (identifier) @binding.fresh)
  (reference_pattern (identifier) @binding.fresh) (captured_pattern . (identifier) @binding.fresh)]
 (#match? @binding.fresh "^[a-z_]"))
[(let_declaration pattern: (_) @within) @since (let_condition pattern: (_) @within) @since]
(for_expression pattern: (_) @within value: (_) @since)

(let_declaration pattern: (identifier) @typed value: (_) @type)
(_ [pattern: (identifier) @typed name: (field_identifier) @typed] type: (_) @type)
(function_item name: (_) @typed return_type: (_) @type)
