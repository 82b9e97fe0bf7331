(import_statement . name: [(dotted_name) @module (aliased_import name: (_) @module)]) @statement
(import_from_statement module_name: (_) @module) @statement
(future_import_statement "__future__" @module) @statement

(import_statement name: (dotted_name) @item @source @alias (#set! original "*"))
(import_statement name: (aliased_import name: (_) @source alias: (_) @alias) @item (#set! original "*"))
(import_from_statement name: (dotted_name) @item @original)
(import_from_statement name: (aliased_import name: (_) @original alias: (_) @alias) @item)
(future_import_statement name: (dotted_name) @item @original)
((wildcard_import) @item (#set! original "*"))

(assignment
  left: (identifier) @_all right: (_ (string (string_content) @export)) (#eq? @_all "__all__"))
(augmented_assignment
  left: (identifier) @_all right: (_ (string (string_content) @export)) (#eq? @_all "__all__"))
