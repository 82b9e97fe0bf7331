(command name: (command_name) @_name (#any-of? @_name "source" ".")) @statement
