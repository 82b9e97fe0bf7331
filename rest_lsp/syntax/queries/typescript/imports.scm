(import_statement source: (string (string_fragment) @module)) @statement
(import_statement (import_require_clause source: (string (string_fragment) @module))) @statement
(export_statement source: (string (string_fragment) @module) (#set! exports)) @statement
(export_statement (export_clause) !source (#set! exports)) @statement

(import_clause (identifier) @item @alias (#set! original "default"))
(namespace_import (identifier) @alias (#set! original "*")) @item
(import_require_clause (identifier) @item @alias (#set! original "default"))
(import_specifier name: (_) @original alias: (_)? @alias) @item
(export_specifier name: (_) @original alias: (_)? @alias) @item
(namespace_export (identifier) @alias (#set! original "*")) @item
(export_statement "*" @item (#set! original "*"))

; CommonJS. `require("a").b` and `require("a")(b)` give something else than the module.
(_
  (variable_declarator
    value: (call_expression
      function: (identifier) @_require
      arguments: (arguments . (string (string_fragment) @module))))
  (#eq? @_require "require")) @statement
(expression_statement
  (call_expression
    function: (identifier) @_require arguments: (arguments . (string (string_fragment) @module)))
  (#eq? @_require "require")) @statement
(variable_declarator
  name: [
    (identifier) @item @alias
    (object_pattern (shorthand_property_identifier_pattern) @item @original)
    (object_pattern (pair_pattern key: (_) @original value: (identifier) @alias) @item)]
  value: (call_expression
    function: (identifier) @_require arguments: (arguments . (string (string_fragment) @source)))
  (#eq? @_require "require")
  (#set! original "default"))
(assignment_expression
  left: (member_expression object: (_) @_exports property: (_) @export)
  (#any-of? @_exports "exports" "module.exports"))
(assignment_expression
  left: (member_expression) @_exports
  right: (object [
    (shorthand_property_identifier) @export
    (pair key: (property_identifier) @export)
    (method_definition name: (property_identifier) @export)])
  (#eq? @_exports "module.exports"))
(assignment_expression
  left: (member_expression) @_exports
  right: [(identifier) @export (class name: (_) @export) (function_expression name: (_) @export)]
  (#eq? @_exports "module.exports")
  (#set! as "default"))

; What a namespace exports is not the file's.
(program (export_statement declaration: [
  (_ name: [(identifier) (type_identifier)] @export)
  (ambient_declaration (_ name: [(identifier) (type_identifier)] @export))
  (_ (variable_declarator name: (identifier) @export))
  (ambient_declaration (_ (variable_declarator name: (identifier) @export)))
  (_ (variable_declarator name: (_ [(identifier) (shorthand_property_identifier_pattern)] @export)))
  (_ (variable_declarator name: (object_pattern (pair_pattern value: (identifier) @export))))]) @_all
  (#not-match? @_all "^export\\s+default"))
(export_statement
  "default" [declaration: (_ name: (_) @export) value: (identifier) @export] (#set! as "default"))
(export_statement "=" . (identifier) @export (#set! as "default ="))
