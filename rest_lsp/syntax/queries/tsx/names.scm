; A tag in lower case is HTML's.
(jsx_opening_element name: (identifier) @label (#match? @label "^[a-z]"))
(jsx_closing_element name: (identifier) @label (#match? @label "^[a-z]"))
(jsx_self_closing_element name: (identifier) @label (#match? @label "^[a-z]"))
(jsx_element open_tag: (_ name: (identifier) @twin) close_tag: (_ name: (identifier) @twin))
(_ name: (_) @callee attribute: (jsx_attribute . (property_identifier) @keyword.member))
