"""Which file an import means, and where a name that it gives is defined, as the language has it."""

from rest_lsp.context.view import ProjectView
from rest_lsp.modules.base import Modules
from rest_lsp.modules.python import PythonModules
from rest_lsp.modules.typescript import ScriptModules


def modules_of(project: ProjectView) -> Modules | None:
    kind = {"python": PythonModules, "typescript": ScriptModules}.get(project.family)
    return kind(project) if kind else None
