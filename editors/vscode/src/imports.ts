import * as vscode from "vscode";
import { TextDocumentEdit, TextEdit, type WorkspaceEdit } from "vscode-languageclient/node";

/** The server's only edits are the imports of an accept, which one Undo should take back with it. */
export async function joinLastUndoStep(edit: WorkspaceEdit): Promise<{ applied: boolean }> {
  const [change] = edit.documentChanges ?? [];
  if (!TextDocumentEdit.is(change)) {
    return { applied: false };
  }
  const { uri, version } = change.textDocument;
  const editor = [vscode.window.activeTextEditor, ...vscode.window.visibleTextEditors].find(
    (it) => it?.document.uri.toString() === uri && it.document.version === version,
  );
  const applied = await editor?.edit(
    (builder) => {
      for (const { range, newText } of change.edits.filter(TextEdit.is)) {
        const { start, end } = range;
        builder.replace(
          new vscode.Range(start.line, start.character, end.line, end.character),
          newText,
        );
      }
    },
    { undoStopBefore: false, undoStopAfter: true },
  );
  return { applied: applied === true };
}
