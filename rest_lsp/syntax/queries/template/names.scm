; A loop's variable, in `v-for="a in b"` or `{#each b as a}`. Its element's end is not read.
(expression_statement (parenthesized_expression [
  (binary_expression operator: "in" left: [
    (identifier) @binding.fresh
    (parenthesized_expression (sequence_expression (identifier) @binding.fresh))] @since)
  (as_expression (type_identifier) @binding.fresh @since)
  (sequence_expression (as_expression (type_identifier) @binding.fresh @since))]))
