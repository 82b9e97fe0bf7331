import * as vscode from "vscode";

interface PythonApi {
  environments: {
    getActiveEnvironmentPath(): { path: string };
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

let chosen: string | undefined;

/** The interpreter that is selected in the Python extension. */
export const chosenInterpreter = () => chosen;

/** Waits for that extension to start by itself, at the first Python file. */
export function followInterpreter(onChange: () => void): vscode.Disposable {
  let changes: vscode.Disposable | undefined;

  async function look(document: vscode.TextDocument | undefined): Promise<void> {
    const extension = vscode.extensions.getExtension<PythonApi>("ms-python.python");
    if (document?.languageId !== "python" || !extension || !vscode.workspace.isTrusted) {
      return;
    }
    const { environments } = await extension.activate();
    const read = () => {
      const earlier = chosen;
      chosen = environments.getActiveEnvironmentPath().path;
      if (chosen !== earlier) {
        onChange();
      }
    };
    changes ??= environments.onDidChangeActiveEnvironmentPath(read);
    read();
  }

  void look(vscode.window.activeTextEditor?.document);
  return vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor((editor) => look(editor?.document)),
    { dispose: () => changes?.dispose() },
  );
}
