(self) @self
(class superclass: (_ (_) @base))
